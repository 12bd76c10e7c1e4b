#pragma once

// The FlatBuffers tables of ONNX Runtime's checkpoint, as the slots of their fields.

#include <cstdint>

namespace skerry::checkpoint_fields {

inline constexpr const char* identifier = "ODTC";

/// The only one that ONNX Runtime 1.19 reads. Version 1 lacks some of the last fields.
inline constexpr std::int32_t version = 2;

/// Where a field lies in its table's list of offsets.
constexpr std::uint16_t slot(int number) { return static_cast<std::uint16_t>(4 + 2 * number); }

namespace root {
inline constexpr auto version = slot(0), module = slot(1), groups = slot(2), properties = slot(3);
}
namespace module {
inline constexpr auto trainable = slot(0), frozen = slot(1), nominal = slot(2);
}
namespace tensor {
inline constexpr auto name = slot(0), dims = slot(2), type = slot(3), data = slot(4),
                      external_offset = slot(6);
}
namespace group {
inline constexpr auto name = slot(0), step = slot(1), rate = slot(2), states = slot(3);
}
namespace state {
inline constexpr auto name = slot(0), moments = slot(1);
}
namespace properties {
inline constexpr auto ints = slot(0), floats = slot(1), strings = slot(2);
}
namespace property {
inline constexpr auto name = slot(0), value = slot(1);
}

}  // namespace skerry::checkpoint_fields

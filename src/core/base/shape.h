#pragma once

#include <span>

#include "core/base/error.h"
#include "skerry/model_info.h"
#include "skerry/tensor.h"

namespace skerry {

using Index = std::int64_t;

/// Limits far above real use, so that a damaged file is refused before it costs anything.
inline constexpr int max_rank = 32;
inline constexpr Index max_elements = Index{1} << 36;

constexpr Index divide_up(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return divide_up(a, b) * b; }

/// The product of `dims`. Throws if one is negative or a limit is passed.
Index element_count(std::span<const Index> dims);

/// The product of `shape[begin:end]`.
Index element_count(const Shape& shape, int begin, int end);

/// Row-major strides, in elements.
Shape strides_of(const Shape& shape);

/// Steps `index` to the next position in `shape`, last axis fastest. False after the last one.
bool advance(std::span<Index> index, std::span<const Index> shape);

/// Such as "[1, 3, 224, 224]".
std::string to_string(const Shape& shape);

/// Such as "float32 [batch, 3, 224, 224]".
std::string type_text(const ValueInfo& info);
std::string type_text(const Tensor& tensor);

/// Such as "'x' (float32 [1, 3]), 'y' (int64 [])", for messages.
std::string value_list(const std::vector<ValueInfo>& values);

}  // namespace skerry

template <>
struct fmt::formatter<skerry::Shape> : skerry::FormatAsText<fmt::formatter<skerry::Shape>> {
  static std::string of(const skerry::Shape& shape) { return skerry::to_string(shape); }
};

#include "backends/gpu/launch/placed_launch.h"

#include <algorithm>
#include <cstring>

#include "core/base/dtype.h"

namespace skerry::gpu {
namespace {

constexpr Index most_blocks_on_an_axis = 65535;

struct ElementTypes {
  std::string_view stored;
  std::string_view value;
  std::string_view four;  // Empty if there is no vector of them
};

ElementTypes element_types(DType dtype) {
  switch (dtype) {
    case DType::f32: return {"float", "float", "vec4"};
    case DType::i8: return {"int8_t", "int"};
    case DType::i16: return {"int16_t", "int"};
    case DType::i32: return {"int", "int", "ivec4"};
    case DType::i64: return {"int64_t", "int64_t"};
    default: break;
  }
  switch (size_of(dtype)) {
    case 1: return {"uint8_t", "uint"};
    case 2: return {"uint16_t", "uint"};
    case 4: return {"uint", "uint", "uvec4"};
    default: return {"uint64_t", "uint64_t"};
  }
}

/// The patterns of the accessors that take bytes a word at a time, or four words.
std::string word_accessors(bool reads, bool writes, bool has_words, bool has_quads) {
  std::string pattern;
  if (reads) {
    pattern += "inline uint load_word_{name}(int i) {{ return ";
    pattern += has_words ? "{load}(uint, {at}, {wide} >> 2)"
                         : "load_{name}(i) | load_{name}(i + 1) << 8 | load_{name}(i + 2) << 16 | "
                           "load_{name}(i + 3) << 24";
    pattern += "; }}\ninline uvec4 load_words_{name}(int i) {{ return ";
    pattern += has_quads ? "{load}(uvec4, {at}, {sixteen} >> 2)"
                         : "uvec4(load_word_{name}(i), load_word_{name}(i + 4), "
                           "load_word_{name}(i + 8), load_word_{name}(i + 12))";
    pattern += "; }}\n";
  }
  if (writes) {
    pattern += "inline void store_word_{name}(int i, uint v) {{ ";
    pattern += has_words ? "STORE(uint, {at}, {wide} >> 2, v)"
                         : "UNROLL for (int k = 0; k < 4; ++k) store_{name}(i + k, v >> 8 * k)";
    pattern += "; }}\n";
  }
  return pattern;
}

}  // namespace

PlacedLaunch::PlacedLaunch(const Launch& launch, const Frame& frame, bool checks_bounds)
    : launch_(launch), checks_bounds_(checks_bounds) {
  for (const auto& [name, operand, reads, writes] : launch.accesses_) {
    using enum Operand::Place;
    const Location at = operand.place == input    ? frame.inputs[operand.index]
                        : operand.place == output ? frame.outputs[operand.index]
                                                  : frame.scratch_memory;
    Handle buffer = operand.place == table ? operand.table.get() : frame.buffers[at.buffer];
    const Address begin = reinterpret_cast<Address>(buffer) + operand.offset +
                          (operand.place == table ? 0 : at.offset);
    const Index stride = at.row_stride * static_cast<Index>(size_of(operand.dtype));
    const Index extent = stride > 0 && writes && operand.size > 0
                             ? (operand.bytes() / operand.width - 1) * stride + operand.width
                             : operand.bytes();
    ranges_.push_back({begin, begin + extent, stride, writes});
  }
}

bool PlacedLaunch::is_idle() const {
  return launch_.blocks_ == 0 || std::ranges::any_of(ranges_, [](const Range& range) {
           return range.row_stride > 0 && !range.is_written;
         });
}

bool PlacedLaunch::conflicts_with(const PlacedLaunch& other) const {
  for (const Range& mine : ranges_) {
    for (const Range& theirs : other.ranges_) {
      if ((mine.is_written || theirs.is_written) && mine.overlaps(theirs)) return true;
    }
  }
  return false;
}

void PlacedLaunch::raise(const Fault& fault) const {
  if (fault.kind >= Fault::first_operand) {
    const Launch::Access& access = launch_.accesses_.at(fault.kind - Fault::first_operand);
    fail("the kernel {} uses index {} of '{}', which has {} elements", launch_.file_, fault.value,
         access.name, access.operand.size);
  }
  launch_.raise_(fault.value);
  fail("the kernel {} met the value {}, which it cannot take", launch_.file_, fault.value);
}

std::string PlacedLaunch::accessors(int operand) const {
  const auto& [name, elements, reads, writes] = launch_.accesses_[operand];
  const Range& range = ranges_[operand];
  const auto [stored, value, four] = element_types(elements.dtype);
  const auto element_bytes = static_cast<Index>(size_of(elements.dtype));

  const auto index = [&](int count) {
    std::string i = checks_bounds_ ? format("checked_index(i, {}, {}, {})", count, elements.size,
                                            Fault::first_operand + operand)
                                   : "i";
    if (range.row_stride == 0) return i;
    return format("({0} / {1} * {2} + i % {1})", i, elements.width / element_bytes,
                  range.row_stride / element_bytes);
  };
  const auto is_aligned_to = [&](int bytes) {
    return range.begin % bytes == 0 && range.row_stride % bytes == 0 &&
           (range.row_stride == 0 || elements.width % bytes == 0);
  };
  const bool is_aligned = is_aligned_to(16);
  // A read-only load may be cached and reordered freely, so it is only for what stays unchanged.
  const bool changes = std::ranges::any_of(
      ranges_, [&](const Range& other) { return other.is_written && other.overlaps(range); });

  std::string_view loads =
      "inline {value} load_{name}(int i) {{ return {value}({load}({stored}, {at}, {one})); }}\n";
  std::string_view stores =
      "inline void store_{name}(int i, {value} v) {{ STORE({stored}, {at}, {one}, {stored}(v)); "
      "}}\n";
  std::string_view wide_loads =
      is_aligned ? "inline {four} load4_{name}(int i) {{ return {load}({four}, {at}, {wide}); }}\n"
                 : "inline {four} load4_{name}(int i) {{ return {four}(load_{name}(i), "
                   "load_{name}(i + 1), load_{name}(i + 2), load_{name}(i + 3)); }}\n";
  std::string_view wide_stores =
      is_aligned
          ? "inline void store4_{name}(int i, {four} v) {{ STORE({four}, {at}, {wide}, v); }}\n"
          : "inline void store4_{name}(int i, {four} v) {{ store_{name}(i, v.x); store_{name}(i + "
            "1, v.y); store_{name}(i + 2, v.z); store_{name}(i + 3, v.w); }}\n";
  std::string pattern = "#define {name}_type {value}\n";
  if (reads) pattern.append(loads).append(four.empty() ? "" : wide_loads);
  if (writes) pattern.append(stores).append(four.empty() ? "" : wide_stores);
  if (elements.dtype == DType::u8)
    pattern += word_accessors(reads, writes, is_aligned_to(4), is_aligned);
  return format(fmt::runtime(pattern), fmt::arg("name", name), fmt::arg("value", value),
                fmt::arg("stored", stored), fmt::arg("four", four),
                fmt::arg("load", changes ? "LOAD" : "LOAD_CONSTANT"),
                fmt::arg("at", format("ADDRESS({})", operand)), fmt::arg("one", index(1)),
                fmt::arg("wide", index(4)), fmt::arg("sixteen", index(16)));
}

std::pair<std::string, Dispatch> PlacedLaunch::print(const DeviceInfo& device,
                                                     Address fault) const {
  const Index blocks_y = divide_up(launch_.blocks_, most_blocks_on_an_axis);
  const Index blocks_x = divide_up(launch_.blocks_, blocks_y);
  Dispatch dispatch = {nullptr, launch_.threads_, static_cast<int>(blocks_x),
                       static_cast<int>(blocks_y)};
  std::vector<std::uint64_t>& arguments = dispatch.arguments;
  for (const Range& range : ranges_) arguments.push_back(range.begin);
  if (may_fault()) arguments.push_back(fault);
  const Index addresses = std::ssize(arguments);
  const Index room = (device.argument_bytes - 8 * addresses) / 4;
  require(room >= 2, "the kernel {} has {} operands, which is more than this GPU takes",
          launch_.file_, addresses);

  // Sizes beyond the room for arguments become constants, which costs only compilations.
  std::vector<int> numbers = {static_cast<int>(launch_.blocks_)};
  std::string sizes;
  for (const auto& [name, value, is_open] : launch_.sizes_) {
    if (is_open && std::ssize(numbers) < room) {
      sizes += format("#define {} NUMBER({})\n", name, numbers.size());
      numbers.push_back(value);
    } else {
      sizes += format("#define {} ({})\n", name, value);
    }
  }
  arguments.resize(addresses + divide_up(std::ssize(numbers), 2));
  std::memcpy(&arguments[addresses], numbers.data(), numbers.size() * sizeof(int));

  std::string source = format(
      "#define THREADS {}\n#define SUBGROUP {}\n#define ADDRESSES {}\n#define NUMBERS {}\n"
      "#define FOLDS_BLOCKS {:d}\n#define RESIDENT_BLOCKS {}\n{}#include \"{}\"\n{}{}",
      launch_.threads_, device.subgroup, addresses, numbers.size(), blocks_y > 1, launch_.resident_,
      device.features, device.api == Api::vulkan ? "vulkan.glsl" : "cuda.cuh", launch_.macros_,
      sizes);
  if (may_fault()) source += "#include \"faults.glsl\"\n";
  for (int operand = 0; operand < std::ssize(ranges_); ++operand) source += accessors(operand);
  source += launch_.code_;
  if (!launch_.file_.empty()) source += format("#include \"{}\"\n", launch_.file_);
  return {source + "ENTRY_POINT\n", std::move(dispatch)};
}

}  // namespace skerry::gpu

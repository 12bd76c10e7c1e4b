#include "backends/gpu/bind/tensor/lanes.h"

#include <cstring>

#include "core/base/dtype.h"

namespace skerry::gpu {

Operand bits(const Operand& elements) {
  switch (size_of(elements.dtype)) {
    case 1: return elements.as(DType::u8);
    case 2: return elements.as(DType::u16);
    case 4: return elements.as(DType::u32);
    default: return elements.as(DType::u64);
  }
}

std::string bits_literal(const Tensor& value) {
  std::uint64_t word = 0;
  std::memcpy(&word, value.bytes(), size_of(value.dtype()));
  if (size_of(value.dtype()) <= 4) return format("{:#x}u", word);
  return format("(uint64_t({:#x}u) << 32 | uint64_t({:#x}u))", word >> 32, word & 0xffffffffU);
}

Index use_lanes(Launch& launch, DType dtype, Index run, std::string_view scalar) {
  const bool is_wide = size_of(dtype) == 4 && run % 4 == 0;
  const char* four = dtype == DType::f32 ? "vec4" : dtype == DType::i32 ? "ivec4" : "uvec4";
  launch.define("LANES", is_wide ? 4 : 1)
      .define("Lanes", is_wide ? four : scalar)
      .code("#include \"lanes.glsl\"");
  return is_wide ? 4 : 1;
}

Launch pick_launch(std::string file, const Operand& y, Index run, bool is_costly) {
  constexpr Index least_for_rounds = Index{1} << 16;
  Launch launch(std::move(file));
  const Index lanes = use_lanes(launch, y.dtype, run);
  const Index picks = y.size / lanes;
  const Index rounds = is_costly || picks < least_for_rounds ? 1 : lanes == 4 ? 2 : 4;
  launch.write("y", y)
      .define("ROUNDS", rounds)
      .size("PICKS", picks)
      .blocks(divide_up(picks, rounds * Launch::default_threads));
  return launch;
}

void read_if_given(Launch& launch, const Binding& io, int i, std::string name,
                   std::string_view flag) {
  launch.define(flag, io.has(i));
  if (io.has(i)) launch.read(std::move(name), io.in(i));
}

TaggedFault::TaggedFault(Index reported) : value(reported) {
  const Index high = (reported >> 32) - 0x40000000;
  if (high <= 0 || high >= max_rank) return;
  tag = static_cast<int>(high);
  value = static_cast<std::int32_t>(reported);
}

void list_axes(Launch& launch, const Shape& from, const Shape& to, std::bitset<max_rank> mapped) {
  const Shape strides = strides_of(from);
  std::string each;
  for (std::size_t next = to.size(); next > 0;) {
    const std::size_t axis = --next;
    Index size = to[axis];
    while (!mapped[axis] && next > 0 && !mapped[next - 1]) size *= to[--next];
    launch.size(format("SIZE_{}", axis), size).size(format("STRIDE_{}", axis), strides[axis]);
    each += format("{}({}) ", mapped[axis] ? "MAPPED" : "KEPT", axis);
  }
  launch.define("EACH_AXIS", each);
}

Index kept_run(const Shape& shape, std::bitset<max_rank> mapped) {
  Index run = 1;
  for (std::size_t axis = shape.size(); axis > 0 && !mapped[axis - 1]; --axis)
    run *= shape[axis - 1];
  return run;
}

}  // namespace skerry::gpu

#include "backends/gpu/launch/launch.h"

#include <bit>
#include <limits>

namespace skerry::gpu {
namespace {

/// Kernels count in 32 bits. The margin lets a block's last threads count past the end.
int narrowed(Index count) {
  constexpr Index most = std::numeric_limits<int>::max() - (1 << 20);
  require(std::abs(count) <= most,
          "it has a size of {}, but a GPU's kernels count to {}; use a smaller batch, or the CPU",
          count, most);
  return static_cast<int>(count);
}

}  // namespace

Operand Operand::as(DType other) const {
  Operand result = *this;
  result.dtype = other;
  result.size = bytes() / static_cast<Index>(size_of(other));
  return result;
}

Operand Operand::part(Index first, Index count) const {
  Operand result = *this;
  result.offset += first * static_cast<Index>(size_of(dtype));
  result.size = count;
  return result;
}

Launch& Launch::access(Access access) {
  narrowed(access.operand.size);
  accesses_.push_back(std::move(access));
  return *this;
}

Launch& Launch::read(std::string name, Operand operand) {
  return access({std::move(name), std::move(operand), true, false});
}

Launch& Launch::write(std::string name, Operand operand) {
  return access({std::move(name), std::move(operand), false, true});
}

Launch& Launch::update(std::string name, Operand operand) {
  return access({std::move(name), std::move(operand), true, true});
}

Launch& Launch::define(std::string_view name, Index value) {
  return define(name, std::to_string(narrowed(value)));
}

Launch& Launch::define(std::string_view name, std::string_view text) {
  macros_ += format("#define {} {}\n", name, text);
  return *this;
}

Launch& Launch::number(std::string_view name, float value) {
  return define(name, float_literal(value));
}

Launch& Launch::size(std::string name, Index value) {
  sizes_.push_back({std::move(name), narrowed(value)});
  return *this;
}

Launch& Launch::argument(std::string name, Index value) {
  sizes_.push_back({std::move(name), narrowed(value), true});
  return *this;
}

Launch& Launch::code(std::string_view text) {
  code_.append(text).push_back('\n');
  return *this;
}

Launch& Launch::blocks(Index count) {
  blocks_ = narrowed(count);
  return *this;
}

Launch& Launch::resident_blocks(int count) {
  resident_ = count;
  return *this;
}

Launch& Launch::on_fault(std::function<void(Index)> raise) {
  raise_ = std::move(raise);
  return *this;
}

void Launch::open_sizes(const std::function<bool(Index)>& is_fixed) {
  for (Size& size : sizes_) size.is_open |= !is_fixed(size.value);
}

std::string float_literal(float value) {
  return format("uintBitsToFloat({:#x}u)", std::bit_cast<std::uint32_t>(value));
}

}  // namespace skerry::gpu

#include "targets/cortex_m/compiler/lower/view.h"

#include <algorithm>
#include <numeric>

#include "core/base/geometry/strides.h"

namespace skerry::cortex_m {

bool BufferView::is_dense() const { return skerry::is_dense(shape, strides); }

std::optional<BufferView> BufferView::as(const Shape& other) const {
  if (is_dense()) return BufferView{buffer, offset, quant, other};
  Shape steps(other.size());
  std::size_t mine = 0;
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    if (other[axis] == 1) continue;
    while (shape[mine] == 1) ++mine;
    if (shape[mine] != other[axis]) return std::nullopt;
    steps[axis] = strides[mine++];
  }
  return BufferView{buffer, offset, quant, other, steps};
}

std::optional<Ints> BufferView::memory_order() const {
  Ints order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_dense()) return order;
  std::ranges::sort(order, {}, [&](Index axis) { return std::pair(-strides[axis], axis); });
  Index expected = size();
  for (const Index axis : order) {
    expected /= shape[axis];
    if (shape[axis] > 1 && strides[axis] != expected) return std::nullopt;
  }
  return order;
}

BufferView BufferView::from(Index element) const {
  return {buffer, offset + element * quant.element_bytes(), quant, shape, strides};
}

BufferRef BufferView::operand(std::string name, Access access) const {
  BufferRef result = {std::move(name), buffer, offset, offset, offset + quant.element_bytes(),
                      access};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index span = (shape[axis] - 1) * strides[axis] * quant.element_bytes();
    (span < 0 ? result.begin : result.end) += span;
  }
  return result;
}

QuantParams storage_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
    case DType::i8: return {DType::i8, {1}};
    case DType::u8: return {DType::i8, {1}, {-128}};
    case DType::i16: return {DType::i16, {1}};
    case DType::u16: return {DType::i16, {1}, {-32768}};
    case DType::i32:
    case DType::i64: return {DType::i32, {1}};
    case DType::f16:
    case DType::bf16:
    case DType::f32:
    case DType::f64: return {DType::f32};
    default: fail("the target has no {}", dtype);
  }
}

Argument argument(std::string name, const QuantParams& quant) {
  return {std::move(name),
          {static_cast<std::int32_t>(quant.dtype), quant.zero_point(), quant.scale()}};
}

std::vector<Loops> loops_over(const Shape& shape, const std::vector<Shape>& strides) {
  constexpr Index depth = 4;
  constexpr Index most_calls = 64;
  Loops all = {Ints(depth, 1), {strides.size(), Ints(depth)}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool merges = true;
    for (std::size_t i = 0; i < strides.size(); ++i)
      merges = merges && all.strides[i].back() == strides[i][axis] * shape[axis];
    if (!merges) all.sizes.push_back(1);
    all.sizes.back() *= shape[axis];
    for (std::size_t i = 0; i < strides.size(); ++i) {
      all.strides[i].resize(all.sizes.size());
      all.strides[i].back() = strides[i][axis];
    }
  }
  const Shape outer(all.sizes.begin(), all.sizes.end() - depth);
  require(element_count(outer) <= most_calls, "it goes through too many axes at once: {}", shape);
  std::vector<Loops> list;
  Shape index(outer.size());
  do {
    Loops& loops = list.emplace_back(Loops{{all.sizes.end() - depth, all.sizes.end()}});
    for (const Ints& steps : all.strides) {
      loops.strides.emplace_back(steps.end() - depth, steps.end());
      loops.starts.push_back(
          std::inner_product(index.begin(), index.end(), steps.begin(), Index{}));
    }
  } while (skerry::advance(index, outer));
  return list;
}

}  // namespace skerry::cortex_m

// Lowers pools, reductions and Softmax.

#include <algorithm>

#include "core/ops/common/expansions.h"
#include "core/ops/lowered/layers.h"
#include "targets/cortex_m/compiler/lower/lowering.h"
#include "targets/cortex_m/kernels/layers/pool.h"

namespace skerry::cortex_m {
namespace {

/// A window of more bytes than this could overflow the int32 sum.
constexpr Index most_taps = Index{1} << 22;

void add_pool(Lowering& l, ImageGeometry image, int fold, const BufferView& x, const BufferView& y,
              const StoredResult& result) {
  require(image.taps() <= most_taps, "its window has over {} elements", most_taps);
  const bool of_bytes = fold == SK_MAXIMUM && x.quant.dtype == DType::i8 &&
                        x.quant == result.stored && x.quant.scale() > 0 &&
                        !result.clamp.has_bound();
  Step& step = l.add_step(of_bytes ? "max_pool" : "pool", y.operand("out"),
                          {x.operand("in", Access::window)});
  image.in_size = x.quant.element_bytes();
  image.out_size = y.quant.element_bytes();
  step.image = image;
  if (!of_bytes)
    step.arguments = {argument("from", x.quant), result.argument(), argument("fold", {fold})};
  step.measure();
}

void lower_pool(Lowering& l, const Node& node, const ops::Pool& pool) {
  const int fold = pool.pooling == Pooling::maximum   ? SK_MAXIMUM
                   : pool.pooling == Pooling::average ? SK_AVERAGE
                                                      : SK_PADDED_AVERAGE;
  const BufferView x = l.dense(node.input(0));
  const ImageGeometry image = image_of(pool.window, x.shape, pool.window.kernel);
  const StoredResult result = l.result_of(node.output());
  const BufferView y = l.place(result);
  for (Index n = 0; n < x.shape[0]; ++n)
    add_pool(l, image, fold, x.from(n * x.strides[0]), y.from(n * y.strides[0]), result);
}

Ints reduced_axes(const ops::Operands& io) {
  const Attributes& a = io.node().attributes;
  Ints axes = io.node().op.is_any_of({Op::ArgMax, Op::ArgMin}) ? Ints{a.integer("axis", 0)}
              : io.has(1)                                      ? io.ints(1)
                                                               : Ints();
  if (axes.empty() && !a.flag("noop_with_empty_axes")) axes = ops::axes_between(0, io.rank(0));
  axes = ops::normalize_axes(axes, io.rank(0));
  std::ranges::sort(axes);
  return axes;
}

/// Drops axes of size 1, since each would cost a pass. One that lies between two reduced axes
/// stays, because it joins them into a single run.
Ints axes_worth_folding(const Ints& axes, const Shape& shape) {
  Ints kept;
  for (const Index axis : axes) {
    if (shape[axis] == 1) continue;
    const Index next = kept.empty() ? axis : kept.back() + 1;
    const bool joins = element_count(shape, static_cast<int>(next), static_cast<int>(axis)) == 1;
    for (Index i = joins ? next : axis; i <= axis; ++i) kept.push_back(i);
  }
  return kept.empty() && !axes.empty() ? Ints{axes[0]} : kept;
}

/// Lowers a reduction as one pool for each run of adjacent axes.
void lower_fold(Lowering& l, const Node& node, int fold) {
  const DType dtype = l.dtype(node.input(0));
  require(is_float(dtype) || (fold >= SK_MAXIMUM && bits_of(dtype) <= 16),
          "the target has no arithmetic on {}", dtype);
  require(!node.attributes.flag("select_last_index"), "the target picks only the first extreme");
  BufferView x = l.dense(node.input(0));
  const Ints axes = axes_worth_folding(reduced_axes({node, l.facts}), x.shape);
  if (axes.empty()) l.define(node.output(), x);
  for (std::size_t i = 0; i < axes.size();) {
    const auto first = static_cast<int>(axes[i]);
    int end = first;
    for (; i < axes.size() && axes[i] == end; ++i) ++end;
    const Index outer = element_count(x.shape, 0, first);
    const Index count = element_count(x.shape, first, end);
    const Index inner = x.size() / outer / count;
    Shape shape = x.shape;
    std::fill(shape.begin() + first, shape.begin() + end, 1);
    const StoredResult result = i == axes.size() ? l.result_of(node.output()) : StoredResult();
    const BufferView y = i == axes.size() ? l.place(result) : l.fresh({}, shape);
    add_pool(l, {{.size = outer, .out = outer}, {.size = count, .kernel = count}, inner, inner},
             fold, x, y, result);
    x = y;
  }
}

void lower_softmax(Lowering& l, const Node& node) {
  const BufferView x = l.dense(node.input(0));
  const StoredResult result = l.result_of(node.output());
  l.add_step("softmax", l.place(result).operand("out"), {x.operand("in", Access::stream)})
      .arguments = {argument("rows", {x.size() / x.shape.back()}),
                    argument("columns", {x.shape.back()}), argument("from", x.quant),
                    result.argument()};
}

}  // namespace

ImageGeometry image_of(const ops::WindowAttributes& window, const Shape& x, const Ints& kernel) {
  const Dims dims = to_dims(x);
  Window axes = window.window(std::span(dims).subspan(1, kernel.size()), to_dims(kernel));
  // A single axis becomes the height, because bands cut an image along its height.
  axes.resize(2);
  return {axes[0], axes[1], x.back(), x.back()};
}

bool lower_reduction(Lowering& l, const Node& node) {
  static const std::map<OpType, int> folds = {
      {Op::ReduceSum, SK_SUM},      {Op::ReduceMean, SK_AVERAGE}, {Op::ReduceProd, SK_PRODUCT},
      {Op::ReduceMax, SK_MAXIMUM},  {Op::ReduceMin, SK_MINIMUM},  {Op::ArgMax, SK_ARG_MAXIMUM},
      {Op::ArgMin, SK_ARG_MINIMUM},
  };
  if (const auto fold = folds.find(node.op); fold != folds.end()) {
    lower_fold(l, node, fold->second);
  } else if (const auto* pool = ops::as<ops::Pool>(node)) {
    lower_pool(l, node, *pool);
  } else if (node.op == Op::Softmax) {
    lower_softmax(l, node);
  } else {
    return false;
  }
  return true;
}

}  // namespace skerry::cortex_m

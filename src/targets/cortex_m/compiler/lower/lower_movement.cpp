// Lowers the operators that only move elements, and Resize.

#include <algorithm>
#include <cmath>

#include "core/backend/compute.h"
#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/ops/registry.h"
#include "core/ops/tensor/movement.h"
#include "core/passes/match.h"
#include "targets/cortex_m/compiler/lower/lowering.h"
#include "targets/cortex_m/kernels/tensor/map.h"

namespace skerry::cortex_m {
namespace {

/// The view of `count` positions along an axis, from `start` on.
BufferView part_of(BufferView x, int axis, Index start, Index count) {
  x.shape[axis] = count;
  return x.from(start * x.strides[axis]);
}

int axis_of(const Lowering& l, const Node& node) {
  return ops::normalize_axis(node.attributes.integer("axis", 0),
                             static_cast<int>(l.shape(node.input(0)).size()));
}

void lower_strided_read(Lowering& l, const Node& node, const ops::StridedRead& op) {
  const Shape out = l.shape(node.output());
  require(element_count(out) > 0, "it has an empty tensor");
  const auto [shape, from] = op.pattern({node, l.facts}, out);
  const BufferView x = l.dense(node.input(0)).from(from.offset);
  l.define(node.output(), {x.buffer, x.offset, x.quant, shape, from.strides});
}

void lower_split(Lowering& l, const Node& node) {
  const BufferView x = l.shaped(node.input(0));
  const int axis = axis_of(l, node);
  for (Index start = 0; const ValueId y : node.outputs) {
    const Index count = l.shape(y)[axis];
    require(count > 0 || !l.is_read(y), "it has an empty tensor");
    l.define(y, part_of(x, axis, start, count));
    start += count;
  }
}

void lower_concat(Lowering& l, const Node& node) {
  const int axis = axis_of(l, node);
  std::vector<BufferView> parts;
  for (const ValueId id : node.inputs) {
    if (l.shape(id)[axis] > 0) parts.push_back(l.shaped(id));
  }
  require(!parts.empty(), "it has an empty tensor");
  const bool are_alike =
      std::ranges::count(parts, parts[0].quant, &BufferView::quant) == std::ssize(parts);
  const StoredResult result =
      are_alike ? StoredResult{node.output(), parts[0].quant} : l.result_of(node.output());
  const BufferView y = are_alike ? l.fresh(result.stored, l.shape(result.id)) : l.place(result);
  l.define(result.id, y);
  for (Index start = 0; BufferView part : parts) {
    if (part.quant != result.stored || result.clamp.has_bound()) {
      const BufferView stored = l.fresh(result.stored, part.shape);
      l.map(SK_IDENTITY, {part}, stored, result);
      part = stored;
    }
    l.copy(part, part_of(y, axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
}

void pad_with_value(Lowering& l, const Node& node) {
  const ops::Operands io(node, l.facts);
  const Ints pads = io.ints(1);
  const Ints axes = ops::listed_axes(io, 3, std::ssize(pads) / 2, io.rank(0));
  const bool has_value = io.has(2) && io.size(2) > 0;
  BufferView x = l.shaped(node.input(0));
  BufferView value = has_value ? l.view(node.input(2)) : l.import(scalar_tensor(0, io.dtype(0)));
  if (x.quant.dtype != DType::f32 && (!has_value || l.scalar(node.input(2)) == 0.0F) &&
      std::abs(x.quant.zero_point()) <= (x.quant.dtype == DType::i8 ? 127 : 32767)) {
    value = l.import(scalar_tensor(x.quant.zero_point(), x.quant.dtype));
  } else {
    value = l.recoded(value, storage_of(io.dtype(0)));
    if (x.quant != value.quant) x = l.recoded(x, value.quant);
  }
  BufferView y = l.fresh(x.quant, l.shape(node.output()));
  l.define(node.output(), y);
  l.copy({value.buffer, value.offset, x.quant, {y.size()}, {0}}, *y.as({y.size()}));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const Index cropped = std::max<Index>(-pads[i], 0);
    const Index kept = x.shape[axis] - cropped + std::min<Index>(pads[axes.size() + i], 0);
    if (kept <= 0) return;
    x = part_of(x, axis, cropped, kept);
    y = part_of(y, axis, pads[i] + cropped, kept);
  }
  l.copy(x, y);
}

/// Gathers the positions `indices` along one axis of `x`, which must be dense.
BufferView take(Lowering& l, const BufferView& x, int axis, const BufferView& indices) {
  Shape shape = x.shape;
  shape[axis] = indices.size();
  BufferView y = l.fresh(x.quant, shape);
  l.add_step("take", y.operand("out"), {x.operand("in"), indices.operand("indices")}).arguments = {
      argument("outer", {element_count(shape, 0, axis)}), argument("size", {x.shape[axis]}),
      argument("count", {shape[axis]}),
      argument("run", {strides_of(shape)[axis] * x.quant.element_bytes()})};
  return y;
}

void lower_gather(Lowering& l, const Node& node) {
  const int axis = axis_of(l, node);
  const Index size = l.shape(node.input(0))[axis];
  if (const Tensor* known = l.constant(node.input(1))) {
    const Ints indices = to_ints(*known);
    for (const Index i : indices)
      require(i >= -size && i < size, "the index {} is out of range for {} elements", i, size);
    if (indices.size() == 1) {
      return l.define(node.output(),
                      part_of(l.shaped(node.input(0)), axis, (indices[0] + size) % size, 1));
    }
  }
  const BufferView x = l.dense(node.input(0));
  l.define(node.output(), take(l, x, axis, l.dense(node.input(1))));
}

/// Finds out what Resize or Pad does along one axis by running the host's own operator on test
/// inputs. That way every mode gets the host's result without being implemented twice.
class AxisProbe {
 public:
  AxisProbe(Lowering& l, const Node& node) : l_(l), node_(node), shape_(l.shape(node.input(0))) {}

  /// Returns the output along `axis`, for an input that varies only along it, as `value(position)`.
  std::vector<double> along(int axis, FunctionRef<double(Index)> value) const {
    check_interrupt();
    std::vector<double> values(element_count(shape_));
    const Index inner = strides_of(shape_)[axis];
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = value(i / inner % shape_[axis]);
    const Shape out = l_.shape(node_.output());
    const std::vector<double> all = to_doubles(run(Tensor::of(shape_, values), out));
    values.resize(out[axis]);
    for (Index i = 0, step = strides_of(out)[axis]; i < out[axis]; ++i) values[i] = all[i * step];
    return values;
  }

 private:
  Tensor run(const Tensor& x, const Shape& out) const {
    Graph graph;
    Node node = node_;
    std::vector<const Tensor*> inputs;
    for (ValueId& id : node.inputs) {
      const bool is_unused = id == no_value || (node.op == Op::Pad && inputs.size() == 2);
      inputs.push_back(inputs.empty() ? &x : is_unused ? nullptr : l_.constant(id));
      require(is_unused || inputs.back() != nullptr, "its sizes should be constants");
      id = is_unused ? no_value : graph.add_constant(*inputs.back());
    }
    ops::GraphFacts facts(graph);
    const std::vector<Type> types = {{x.dtype(), to_dims(out)}};
    const auto op = ops::make_operator(node);
    return compute(l_.host, *op, node, facts, types, inputs)[0];
  }

  Lowering& l_;
  const Node& node_;
  Shape shape_;
};

/// Interpolates along one axis of `x`, which must be dense.
BufferView resample(Lowering& l, const AxisProbe& probe, const BufferView& x, int axis,
                    const StoredResult& result) {
  std::vector<std::vector<std::pair<std::int32_t, float>>> blends;
  std::size_t taps = 1;
  for (std::int32_t source = 0; source < x.shape[axis]; ++source) {
    const auto weights = probe.along(axis, [&](Index i) { return i == source ? 1.0 : 0.0; });
    blends.resize(weights.size());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (std::abs(weights[i]) > 1e-9) blends[i].emplace_back(source, weights[i]);
      taps = std::max(taps, blends[i].size());
    }
  }
  std::vector<std::int32_t> sources;
  Floats weights;
  for (auto& blend : blends) {
    blend.resize(taps);
    for (const auto& [source, weight] : blend) {
      sources.push_back(source);
      weights.push_back(weight);
    }
  }
  Shape shape = x.shape;
  shape[axis] = std::ssize(blends);
  BufferView y = result.id == no_value ? l.fresh({}, shape) : l.place(result);
  const Shape all = {std::ssize(sources)};
  l.add_step("resample", y.operand("out"),
             {x.operand("in"), l.schedule.add_constant("sources", Tensor::of(all, sources)),
              l.schedule.add_constant("weights", Tensor::of(all, weights))})
      .arguments = {argument("outer", {element_count(shape, 0, axis)}),
                    argument("size", {x.shape[axis]}),
                    argument("count", {shape[axis]}),
                    argument("inner", {strides_of(shape)[axis]}),
                    argument("taps", {static_cast<Index>(taps)}),
                    argument("from", x.quant),
                    result.argument()};
  return y;
}

/// Lowers Resize, and a Pad that repeats or reflects the tensor, one axis at a time.
void lower_by_axis(Lowering& l, const Node& node, bool blends) {
  require(node.attributes.text("coordinate_transformation_mode", "") != "tf_crop_and_resize",
          "the target does not crop as it resizes");
  require(!blends || is_float(l.dtype(node.input(0))), "the target blends only floats");
  const AxisProbe probe(l, node);
  BufferView x = l.dense(node.input(0));
  std::vector<std::pair<int, std::vector<double>>> changes;
  for (int axis = 0; axis < std::ssize(x.shape); ++axis) {
    std::vector<double> sources = probe.along(axis, [](Index i) { return static_cast<double>(i); });
    bool is_same = std::ssize(sources) == x.shape[axis];
    for (double i = 0; const double source : sources) is_same &= std::abs(source - i++) < 1e-9;
    if (!is_same) changes.emplace_back(axis, std::move(sources));
  }
  for (const auto& [axis, sources] : changes) {
    if (blends && axis == changes.back().first) {
      resample(l, probe, x, axis, l.result_of(node.output()));
      return;
    }
    x = blends ? resample(l, probe, x, axis, {})
               : take(l, x, axis,
                      l.import(converted(Tensor::of({std::ssize(sources)}, sources), DType::i32)));
  }
  l.define(node.output(), x);
}

}  // namespace

bool lower_movement(Lowering& l, const Node& node) {
  const auto op = ops::make_operator(node);
  if (passes::only_reshapes(node.op) || node.op == Op::Identity) {
    l.define(node.output(), l.view(node.input(0)));
  } else if (const auto* read = dynamic_cast<const ops::StridedRead*>(op.get())) {
    lower_strided_read(l, node, *read);
  } else if (node.op == Op::Split) {
    lower_split(l, node);
  } else if (node.op == Op::Concat) {
    lower_concat(l, node);
  } else if (node.op == Op::Gather) {
    lower_gather(l, node);
  } else if (node.op == Op::Pad && node.attributes.text("mode", "constant") == "constant") {
    pad_with_value(l, node);
  } else if (node.op == Op::Pad || node.op == Op::Resize) {
    lower_by_axis(l, node,
                  node.op == Op::Resize && node.attributes.text("mode", "nearest") != "nearest");
  } else {
    return false;
  }
  return true;
}

}  // namespace skerry::cortex_m

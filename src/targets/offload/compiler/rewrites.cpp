#include "targets/offload/compiler/rewrites.h"

#include <algorithm>

#include "core/graph/names.h"
#include "core/passes/match.h"
#include "core/passes/portable/portable.h"
#include "targets/offload/compiler/partition.h"
#include "targets/offload/plane_window.h"

namespace skerry::offload {
namespace {

using namespace passes;

// Each function below builds nodes that compute the same outputs as `node`, or returns nothing if
// it does not apply. All shapes are known.

Var shaped_like(Var x, Var like) {
  return x.dims() == like.dims() ? x : reshape(x, to_shape(like.dims()));
}

Vars global_pool(Rewriter& r, const Node& node) {
  const bool averages = node.op == Op::ReduceMean;
  if ((!averages && node.op != Op::ReduceMax) || !r.in(node, 1).is_constant()) return {};
  const Var x = r.in(node, 0);
  Ints axes = ops::normalize_axes(constant_ints(r.in(node, 1)), x.rank());
  std::ranges::sort(axes);
  if (axes != (x.rank() == 3 ? Ints{2} : Ints{2, 3}) || x.rank() > 4) return {};
  return {
      shaped_like(call(averages ? Op::GlobalAveragePool : Op::GlobalMaxPool, {x}), r.out(node))};
}

/// Whether `ceil_mode` makes the last window reach past the padding.
bool overhangs(const WindowAxis& axis) {
  return (axis.out - 1) * axis.stride + reach(axis) > axis.pad_begin + axis.size + axis.pad_end;
}

/// Splits an unpadded pool whose windows do not overlap into a chain of square pools of at most
/// `most` a side.
Vars pool_in_steps(Rewriter& r, const Node& node, Index most) {
  const bool averages = node.op.is_any_of({Op::AveragePool, Op::GlobalAveragePool});
  const bool is_pool = averages || node.op.is_any_of({Op::MaxPool, Op::GlobalMaxPool});
  if (!is_pool || r.in(node, 0).rank() != 4 || node.outputs.size() != 1) return {};
  const PlaneWindow w = window_of(unit_of(r.graph(), node).layer);
  constexpr PlaneWindow::Pair ones = {1, 1};
  const bool is_padded = w.y.pad_begin + w.y.pad_end + w.x.pad_begin + w.x.pad_end > 0;
  if ((w.output() != ones && w.stride() != w.kernel()) || w.is_dilated() || is_padded ||
      overhangs(w.y) || overhangs(w.x)) {
    return {};
  }
  const bool is_whole = w.kernel() == w.input();

  Var y = r.in(node, 0);
  for (PlaneWindow::Pair left = w.kernel(); left != ones;) {
    Index step = most;
    while (step > 1 && (left[0] % step != 0 || left[1] % step != 0)) --step;
    if (step == 1 && (!is_whole || y == r.in(node, 0))) return {};
    if (step == 1) return {call(averages ? Op::GlobalAveragePool : Op::GlobalMaxPool, {y})};
    y = call(averages ? Op::AveragePool : Op::MaxPool, {y},
             {{"kernel_shape", Ints{step, step}}, {"strides", Ints{step, step}}});
    left = {left[0] / step, left[1] / step};
  }
  return {y};
}

Vars pool_by_halves(Rewriter& r, const Node& node) { return pool_in_steps(r, node, 2); }
Vars pool_by_eighths(Rewriter& r, const Node& node) { return pool_in_steps(r, node, 8); }

/// Splits a max pool into a chain of pools of up to 3x3. A maximum of maxima is the maximum over
/// the union of their windows.
Vars pool_cascade(Rewriter& r, const Node& node) {
  if (node.op != Op::MaxPool || r.in(node, 0).rank() != 4 || node.outputs.size() != 1) return {};
  const PlaneWindow w = window_of(unit_of(r.graph(), node).layer);
  if (w.is_dilated() || overhangs(w.y) || overhangs(w.x)) return {};
  PlaneWindow::Pair left = w.kernel();
  Ints padding = {w.y.pad_begin, w.x.pad_begin, w.y.pad_end, w.x.pad_end};
  Var y = r.in(node, 0);
  for (bool is_last = false; !is_last;) {
    const Ints kernel = {std::min<Index>(left[0], 3), std::min<Index>(left[1], 3)};
    left = {left[0] - kernel[0] + 1, left[1] - kernel[1] + 1};
    is_last = left == PlaneWindow::Pair{1, 1};
    Ints pads = padding;
    for (int side = 0; side < 4; ++side) {
      // The padding that is left for later pools must be narrower than the window that is left.
      const Index reach = kernel[side % 2] - 1;
      const Index needed = padding[side] - left[side % 2] + 1;
      pads[side] = std::min(padding[side], std::max(reach / 2, needed));
      if (pads[side] > reach) return {};
      padding[side] -= pads[side];
    }
    const Ints strides = is_last ? Ints{w.y.stride, w.x.stride} : Ints{1, 1};
    y = call(Op::MaxPool, {y}, {{"kernel_shape", kernel}, {"pads", pads}, {"strides", strides}});
  }
  return {y};
}

Vars by_inverse(Rewriter& r, const Node& node) {
  const Var a = r.in(node, 0);
  const Var b = r.in(node, 1);
  if (node.op == Op::Neg) return {a * -1.0};
  if (node.op == Op::Sub) return {b.is_constant() ? a + b * -1.0 : b * -1.0 + a};
  if (node.op != Op::Div || !b.is_constant()) return {};
  const Var inverse = 1.0 / b;
  return inverse.is_constant() && is_finite(inverse) ? Vars{a * inverse} : Vars();
}

Vars in_pairs(Rewriter& r, const Node& node) {
  const bool adds = node.op == Op::Sum || node.op == Op::Mean;
  if ((!adds && node.op != Op::Max && node.op != Op::Min) || node.inputs.size() < 2) return {};
  const Vars terms = r.inputs_of(node);
  Var y = terms[0];
  for (const Var term : std::span(terms).subspan(1)) y = call(adds ? Op::Add : node.op, {y, term});
  return {node.op == Op::Mean ? y * (1.0 / static_cast<double>(terms.size())) : y};
}

Vars as_slices(Rewriter& r, const Node& node) {
  if (node.op != Op::Split) return {};
  const Var x = r.in(node, 0);
  const Index axis = ops::normalize_axis(node.attributes.integer("axis", 0), x.rank());
  Vars parts;
  for (Index start = 0; const ValueId id : node.outputs) {
    const Index end = start + r.var(id).dims()[axis].value();
    parts.push_back(slice(x, axis, std::exchange(start, end), end));
  }
  return parts;
}

Vars over_two_axes(Rewriter& r, const Node& node) {
  const bool has_window =
      node.op.is_any_of({Op::Conv, Op::MaxPool, Op::AveragePool, Op::GlobalAveragePool});
  if (!has_window || r.in(node, 0).rank() != 3 || node.outputs.size() != 1) return {};
  Attributes a = node.attributes;
  for (const char* name : {"kernel_shape", "strides", "dilations"}) {
    if (a.has(name)) a.set({name, Ints{1, a.ints(name)[0]}});
  }
  // Any stride gives the same result along a height of 1, and a chip may need both strides to be
  // equal.
  if (node.op == Op::Conv && a.has("strides")) a.set({"strides", Ints(2, a.ints("strides")[1])});
  if (a.has("pads")) a.set({"pads", Ints{0, a.ints("pads")[0], 0, a.ints("pads")[1]}});
  Vars inputs = r.inputs_of(node);
  for (Var& input : std::span(inputs).first(node.op == Op::Conv ? 2 : 1))
    input = unsqueeze(input, {2});
  return {shaped_like(rebuild(r, node, inputs, a, Rewriter::Again::no)[0], r.out(node))};
}

/// Restates a nearest-neighbour Resize by whole factors with the attributes that every accelerator
/// accepts.
Vars plain_nearest(Rewriter& r, const Node& node) {
  const Attributes& a = node.attributes;
  if (node.op != Op::Resize || a.text("mode", "nearest") != "nearest") return {};
  const std::string place = a.text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = a.text("nearest_mode", "round_prefer_floor");
  const bool repeats = place == "asymmetric"
                           ? rounding == "floor"
                           : (place == "half_pixel" || place == "pytorch_half_pixel") &&
                                 rounding.starts_with("round");
  const Shape in = to_shape(r.in(node, 0).dims());
  const Shape out = to_shape(r.out(node).dims());
  Floats scales;
  for (std::size_t axis = 0; axis < in.size(); ++axis) {
    const Index factor = out[axis] / in[axis];
    if (!repeats || factor * in[axis] != out[axis]) return {};
    scales.push_back(static_cast<float>(factor));
  }
  if (const Var given = r.in(node, 2)) {
    if (!given.is_constant() || !std::ranges::equal(given.constant()->values<float>(), scales))
      return {};
  } else if (a.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return {};
  }
  return {call(Op::Resize,
               {r.in(node, 0), {}, r.constant(Tensor::of({std::ssize(scales)}, scales))},
               {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})};
}

Vars plain_reshape(Rewriter& r, const Node& node) {
  if (!only_reshapes(node.op)) return {};
  return {reshape(r.in(node, 0), to_shape(r.out(node).dims()))};
}

struct EquivalentForm {
  std::string_view text;
  Vars (*build)(Rewriter&, const Node&);
  bool avoids_a_limit = false;  ///< If this form fails too, report the node's own limit
};

constexpr auto forms = std::to_array<EquivalentForm>({
    {"as a global pooling", global_pool},
    {"as poolings of up to 8x8, one after another", pool_by_eighths, true},
    {"as 2x2 poolings, one after another", pool_by_halves, true},
    {"as poolings of up to 3x3, one after another", pool_cascade, true},
    {"with the negative or the inverse of an operand", by_inverse},
    {"two operands at a time", in_pairs},
    {"as one Slice for each part", as_slices},
    {"over two axes, with a height of 1", over_two_axes},
    {"with asymmetric coordinates, rounded down", plain_nearest},
    {"as a Reshape with its sizes written out", plain_reshape},
});

/// Whether `accepts` holds for every node that computes `y` and was added since value `first`.
bool all_built(Rewriter& r, Var y, ValueId first, FunctionRef<bool(const Node&)> accepts) {
  const Node* node = y.id >= first ? r.producer(y) : nullptr;
  return node == nullptr || (accepts(*node) && std::ranges::all_of(r.inputs_of(*node), [&](Var x) {
                               return all_built(r, x, first, accepts);
                             }));
}

}  // namespace

Rewritten rewrite_refused(Graph& graph, const Accelerator& accelerator, const Denials& denials,
                          const FallbackReasons& denied, const PassOptions& settings) {
  std::string refusal;  // Why the last node given to `accepts` was refused
  const auto accepts = [&](const Node& node) {
    refusal = denials.has_operator(node.op)
                  ? format("it needs {}, which is denied", node.op)
                  : unsupported_reason(accelerator, unit_of(graph, node), false);
    return refusal.empty();
  };
  Rewritten result;
  bool is_building = false;
  Rewriter(graph, settings, normalize_openly).sweep([&](Rewriter& r, const Node& node) -> Vars {
    if (is_building || denied.contains(node.name) || !is_f32(r.out(node)) ||
        !unit_of(graph, node).flaw.empty() || accepts(node)) {
      return {};
    }
    const std::string own_refusal = refusal;
    for (const EquivalentForm& form : forms) {
      const auto first = static_cast<ValueId>(graph.values.size());
      is_building = true;
      Vars outputs = form.build(r, node);
      is_building = false;
      const auto is_accepted = [&](Var y) { return all_built(r, y, first, accepts); };
      if (outputs.empty()) continue;
      if (std::ranges::all_of(outputs, is_accepted)) {
        result.done.push_back({node.name, node.op.text(), std::string(form.text)});
        result.refusals.erase(node.name);
        return outputs;
      }
      if (!form.avoids_a_limit && refusal != own_refusal)
        result.refusals.try_emplace(node.name, format("even {}, {}", form.text, refusal));
    }
    return {};
  });
  name_uniquely(graph);
  return result;
}

}  // namespace skerry::offload

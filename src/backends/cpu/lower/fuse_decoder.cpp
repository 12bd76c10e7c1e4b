// A language model's step multiplies by a single row, and all else in it is tiny. Spelled out, that
// is dozens of steps for each layer, each of which starts with a cold cache and is planned again
// for each token. These rules make one node of each norm, each rotary embedding and each
// GroupQueryAttention.

#include <cmath>

#include "backends/cpu/lower/decoder_nodes.h"
#include "backends/cpu/lower/rules.h"
#include "core/passes/match.h"

namespace skerry::cpu {
namespace {

/// Matches `spread` as `sqrt(mean(x * x) + epsilon)` along the last axis.
Vars as_rms_norm(Rewriter& r, Var x, Var spread) {
  const Node* root = r.sole_producer(spread, Op::Sqrt);
  const Node* add = root != nullptr ? r.sole_producer(r.in(*root, 0), Op::Add) : nullptr;
  if (add == nullptr) return {};
  for (const auto& [mean, addend] : passes::both_orders(r, *add)) {
    const std::optional<float> epsilon = passes::scalar_for(addend, x);
    const auto [squares, axes] = passes::reduction_behind(r, mean, Op::ReduceMean);
    const Node* square = r.producer(squares, Op::Mul);
    if (epsilon && square != nullptr && square->inputs == ValueIds(2, x.id) &&
        axes == Ints{x.rank() - 1}) {
      return {ops::emit(RmsNorm{*epsilon}, {x}, "RMSNormalization")};
    }
  }
  return {};
}

Vars fuse_rms_norm(Rewriter& r, const Node& node) {
  if (node.op == Op::Div) return as_rms_norm(r, r.in(node, 0), r.in(node, 1));
  for (const auto& [x, factor] : passes::both_orders(r, node)) {
    const Node* norm = r.sole_producer(x);
    if (ops::as<RmsNorm>(norm) && !r.in(*norm, RmsNorm::scale) && factor.is_constant() &&
        passes::runs_along(factor, x, -1)) {
      const Var row = passes::as_row(factor, x.dims().back().value());
      return passes::rebuild(r, *norm, {r.in(*norm, RmsNorm::x), row}, {});
    }
    const Node* inverse = r.sole_producer(factor);
    if (inverse == nullptr) continue;
    if (inverse->op == Op::Reciprocal) return as_rms_norm(r, x, r.in(*inverse, 0));
    if (inverse->op == Op::Div && passes::scalar_for(r.in(*inverse, 0), x) == 1.0F)
      return as_rms_norm(r, x, r.in(*inverse, 1));
  }
  return {};
}

/// The tensor of four axes of whose last axis `part` is the first or the second half.
Var whole_of(Rewriter& r, Var part, bool is_second) {
  const Node* slice = r.producer(part, Op::Slice);
  if (slice == nullptr || part.rank() != 4 || !r.in(*slice, 3)) return {};
  const Var x = r.in(*slice, 0);
  const Index half = part.dims()[3].value();
  const auto is = [&](int input, Index number) {
    return passes::constant_ints(r.in(*slice, input)) == Ints{number};
  };
  const bool matches = half > 0 && x.dims()[3] == 2 * half && is(1, is_second ? half : 0) &&
                       (is(3, 3) || is(3, -1)) && (!r.in(*slice, 4) || is(4, 1));
  return matches ? x : Var();
}

Vars rotated(Rewriter& r, Var x, Var cos, Var sin, Dim width) {
  for (const Var table : {cos, sin}) {
    if (!table || table.rank() != 4 || table.dims()[3] != width) return {};
  }
  Rotate op;
  if (const Node* before = r.producer(x, Op::Transpose);
      before != nullptr && passes::perm_of(r, *before)[3] == 3) {
    op.perm = passes::perm_of(r, *before);
    x = r.in(*before, 0);
  }
  return {ops::emit(std::move(op), {x, cos, sin}, "RotaryEmbedding")};
}

/// The other factor, if `product` is `x` times something.
Var factor_of(Rewriter& r, Var product, Var x) {
  const Node* node = r.sole_producer(product, Op::Mul);
  if (node == nullptr) return {};
  return r.in(*node, 0) == x ? r.in(*node, 1) : r.in(*node, 1) == x ? r.in(*node, 0) : Var();
}

bool joins_two_rows(Rewriter& r, const Node* node) {
  return node != nullptr && node->op == Op::Concat && node->inputs.size() == 2 &&
         r.out(*node).rank() == 4 && ops::normalize_axis(node->attributes.integer("axis"), 4) == 3;
}

/// `x * cos + concat(-second, first) * sin`, as Hugging Face's models have it.
Vars fuse_rotation_of_rows(Rewriter& r, const Node& add) {
  for (const auto& [straight, turned] : passes::both_orders(r, add)) {
    const Node* product = r.sole_producer(turned, Op::Mul);
    if (product == nullptr) continue;
    for (const auto& [halves, sin] : passes::both_orders(r, *product)) {
      const Node* join = r.sole_producer(halves);
      if (!joins_two_rows(r, join)) continue;
      const Var x = whole_of(r, r.in(*join, 1), false);
      if (x && x == whole_of(r, passes::input_behind(r, r.in(*join, 0), Op::Neg), true))
        return rotated(r, x, factor_of(r, straight, x), sin, x.dims()[3]);
    }
  }
  return {};
}

/// `concat(first * cos - second * sin, first * sin + second * cos)`, as ONNX's operator has it.
Vars fuse_rotation_of_halves(Rewriter& r, const Node& join) {
  if (!joins_two_rows(r, &join)) return {};
  const Node* low = r.sole_producer(r.in(join, 0), Op::Sub);
  const Node* high = r.sole_producer(r.in(join, 1), Op::Add);
  if (low == nullptr || high == nullptr) return {};
  const Var first = passes::input_behind(r, r.in(*low, 0), Op::Mul);
  const Var second = passes::input_behind(r, r.in(*low, 1), Op::Mul);
  const Var x = whole_of(r, first, false);
  if (!x || x != whole_of(r, second, true)) return {};
  const Var cos = factor_of(r, r.in(*low, 0), first);
  const Var sin = factor_of(r, r.in(*low, 1), second);
  if (sin != factor_of(r, r.in(*high, 0), first) || cos != factor_of(r, r.in(*high, 1), second))
    return {};
  return rotated(r, x, cos, sin, first.dims()[3]);
}

}  // namespace

Vars CpuBackend::recognize(Rewriter& r, const Node& node) const {
  if (!node.op.is_any_of({Op::Mul, Op::Div, Op::Add, Op::Concat}) || !passes::is_f32(r.out(node)))
    return {};
  if (node.op == Op::Concat) return fuse_rotation_of_halves(r, node);
  return node.op == Op::Add ? fuse_rotation_of_rows(r, node) : fuse_rms_norm(r, node);
}

// All rarer forms, and all faults but in sizes that are open, are left to the node's expansion.
Vars as_cached_attention(Rewriter& r, const Node& node) {
  using enum CachedAttention::Input;
  if (node.op != OpType("com.microsoft.GroupQueryAttention") || !r.options().only_runs) return {};
  for (const auto& [name, value] : node.attributes) {
    const bool is_taken = name == "num_heads" || name == "kv_num_heads" || name == "scale" ||
                          name == "local_window_size" || name == "do_rotary";
    const bool is_off = (std::holds_alternative<Index>(value) && std::get<Index>(value) == 0) ||
                        (std::holds_alternative<float>(value) && std::get<float>(value) == 0);
    if (!is_taken && (!is_off || name == "causal")) return {};
  }
  Vars inputs = r.inputs_of(node);
  while (!inputs.back()) inputs.pop_back();
  if (std::ssize(inputs) > sin + 1 || node.outputs.size() > 3) return {};
  inputs.resize(sin + 1);
  const Attributes& a = node.attributes;
  const bool rotates = a.flag("do_rotary");
  if (!rotates) inputs[cos] = inputs[sin] = Var();
  const bool is_packed = !inputs[key] && !inputs[value];
  for (const int i : {query, key, value, past_keys, past_values, cos, sin}) {
    const bool is_needed = i >= cos ? rotates : i == query || i >= past_keys || !is_packed;
    const int rank = i >= cos ? 2 : i >= past_keys ? 4 : 3;
    if (is_needed && (!passes::is_f32(inputs[i]) || inputs[i].type().rank() != rank)) return {};
  }
  if (!inputs[last] || inputs[last].type().dtype != DType::i32 || !inputs[total]) return {};

  const Index heads = a.integer("num_heads");
  const Index shared = a.integer("kv_num_heads");
  const Index width = inputs[query].dims()[2].value_or(0);
  if (shared <= 0 || heads <= 0 || heads > width || heads % shared != 0) return {};
  const Index size = width / (is_packed ? heads + 2 * shared : heads);
  const float scale = a.real("scale", 0);
  if (size == 0 || !(scale >= 0)) return {};
  if (rotates && (inputs[cos].dims()[1] * 2 != size || inputs[sin].dims() != inputs[cos].dims()))
    return {};
  inputs[total] = cast(inputs[total], DType::i64);
  const CachedAttention op = {
      heads,
      shared,
      size,
      a.integer("local_window_size", -1),
      {.scale = scale > 0 ? scale : 1 / std::sqrt(static_cast<float>(size))}};
  return ops::emit(op, inputs, "GroupQueryAttention", 3);
}

void CachedAttention::infer(ops::Inference& io) const {
  const Dims x = io.dims(query, 3);
  const auto check = [&](int input, const Dims& wanted, std::string_view what) {
    require(!io.has(input) || !conflict(io.dims(input), wanted),
            "{} should have the shape {}, but have {}", what, wanted,
            io.has(input) ? io.dims(input) : Dims());
  };
  check(query, {x[0], x[1], (io.has(key) ? heads : heads + 2 * shared) * size}, "the queries");
  check(key, {x[0], x[1], shared * size}, "the keys");
  check(value, {x[0], x[1], shared * size}, "the values");
  const Dim past = io.dims(past_keys, 4)[2];
  check(past_keys, {x[0], shared, past, size}, "the past keys");
  check(past_values, {x[0], shared, past, size}, "the past values");
  require(!io.type(last).dims || !product(io.dims(last)).conflicts(x[0]),
          "it needs the length of each of the {} samples", x[0]);
  const Dims wanted = io.type(total).concrete() ? io.elements(total) : Dims(1);
  require(wanted.size() == 1, "the total length should be one number");
  // A cache with room to spare keeps its size.
  const Dim present =
      past.known() && wanted[0].known() ? std::max(past.value(), wanted[0].value()) : Dim();
  io.set(0, DType::f32, {x[0], x[1], heads * size});
  for (const int i : {1, 2}) io.set(i, DType::f32, {x[0], shared, present, size});
}

}  // namespace skerry::cpu

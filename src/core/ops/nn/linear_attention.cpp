// LinearAttention: each head keeps a matrix from keys to values, which each position updates.

#include <algorithm>
#include <cmath>

#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

/// The primitive is float32.
struct LinearAttention final : Operator {
  enum Input { query, key, value, past, decay, beta };

  struct Sizes {
    Index positions;
    Index key;
    Index value;
    Index decays;  // At one position, as are the betas
    Index betas;
  };

  Index query_heads;
  Index key_heads;
  Index heads;  // Of the values and the state
  Index output_heads;
  float scale;
  bool decays;
  bool corrects;

  explicit LinearAttention(const Attributes& a)
      : query_heads(a.integer("q_num_heads")),
        key_heads(a.integer("kv_num_heads")),
        heads(a.integer("v_num_heads", 0) == 0 ? key_heads : a.integer("v_num_heads")),
        output_heads(std::max(query_heads, heads)),
        scale(a.real("scale", 0)) {
    require(key_heads > 0 && query_heads > 0 && heads > 0 && query_heads % key_heads == 0 &&
                heads % key_heads == 0 && (query_heads == key_heads || heads == key_heads),
            "{} heads of queries, {} of keys and {} of values do not fit together", query_heads,
            key_heads, heads);
    const int rule = a.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    decays = rule < 2;
    corrects = rule % 2 == 0;
  }

  /// The state may have a precision of its own.
  static Vars upgrade(Expansion& io) {
    if (!is_half(io.dtype(query)) && !(io.has(past) && is_half(io.dtype(past)))) return {};
    Vars inputs;
    for (int i = 0; i < io.inputs(); ++i) inputs.push_back(widen(io[i]));
    Vars y = io.builder.add(Op::LinearAttention, inputs, io.node().attributes, io.outputs());
    for (int i = 0; i < io.outputs(); ++i)
      y[i] = cast(y[i], io.dtype(i > 0 && io.has(past) ? past : query));
    return y;
  }

  void infer(Inference& io) const override {
    require(io.common_dtype(query, beta) == DType::f32, "the inputs should hold floats");
    require(io.has(decay) == decays && io.has(beta) == corrects,
            "the inputs 'decay' and 'beta' should be given just if the update rule uses them");
    const Dims q = io.dims(query, 3);
    const Dim key_size = q[2] / query_heads;
    const Dim value_size = io.dims(value, 3)[2] / heads;
    const auto check = [&](int i, Dim width, Dim or_width) {
      require(!io.has(i) || !conflict(io.dims(i, 3), {q[0], q[1], width}) ||
                  !conflict(io.dims(i, 3), {q[0], q[1], or_width}),
              "input {} should have the shape {}", i, Dims{q[0], q[1], width});
    };
    check(query, key_size * query_heads, key_size * query_heads);
    check(key, key_size * key_heads, key_size * key_heads);
    check(value, value_size * heads, value_size * heads);
    check(decay, heads, key_size * heads);
    check(beta, heads, 1);
    const Dims state = {q[0], heads, key_size, value_size};
    require(!io.has(past) || !conflict(io.dims(past, 4), state),
            "the past state should have the shape {}", state);
    require(io.outputs() >= 2, "it should have at least 2 outputs");
    io.set(0, DType::f32, {q[0], q[1], value_size * output_heads});
    io.set(1, DType::f32, state);
    io.set(2, DType::f32, {q[0], q[1], heads, key_size, value_size});
  }

  /// Runs one head of one sample. `update` has room for one value.
  void run_head(const cpu::KernelSet& kernels, const Frame& f, const Sizes& n, Index task,
                const Index* rows, float* update) const {
    const Index head = task % heads;
    const Index area = n.key * n.value;
    float* state = f.out<float>(1) + task * area;
    f.in<float>(past) != nullptr ? std::copy_n(f.in<float>(past) + task * area, area, state)
                                 : std::fill_n(state, area, 0);
    const auto recall = [&](const float* probe, float* out) {
      kernels.blend(state, rows, probe, n.key, out, n.value);
    };
    const float factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(n.key));
    for (Index t = task / heads * n.positions, end = t + n.positions; t < end; ++t) {
      const float* k = f.in<float>(key) + (t * key_heads + head / (heads / key_heads)) * n.key;
      const float* v = f.in<float>(value) + (t * heads + head) * n.value;
      for (Index i = 0; i < n.key && decays; ++i) {
        const Index at = t * n.decays + (n.decays == heads ? head : head * n.key + i);
        const float kept = std::exp(f.in<float>(decay)[at]);
        for (Index j = 0; j < n.value; ++j) state[i * n.value + j] *= kept;
      }
      if (corrects) {
        recall(k, update);
        const float rate = f.in<float>(beta)[t * n.betas + head % n.betas];
        for (Index j = 0; j < n.value; ++j) update[j] = rate * (v[j] - update[j]);
        v = update;
      }
      for (Index i = 0; i < n.key; ++i) {
        for (Index j = 0; j < n.value; ++j) state[i * n.value + j] += k[i] * v[j];
      }
      if (float* all = f.out<float>(2)) std::copy_n(state, area, all + (t * heads + head) * area);
      const Index readers = output_heads / heads;
      for (Index o = head * readers; o < (head + 1) * readers; ++o) {
        float* y = f.out<float>() + (t * output_heads + o) * n.value;
        recall(f.in<float>(query) + (t * query_heads + o / (output_heads / query_heads)) * n.key,
               y);
        for (Index j = 0; j < n.value; ++j) y[j] *= factor;
      }
    }
  }

  Kernel prepare(Binding& io) const override {
    const auto width = [&](int i) { return io.has(i) ? io.shape(i)[2] : 0; };
    const Sizes n = {io.shape(query)[1], width(key) / key_heads, width(value) / heads, width(decay),
                     width(beta)};
    require(n.key > 0 && n.value > 0, "the keys and the values should not be empty");
    if (io.out_size(1) == 0) return {};
    Ints rows(n.key);
    for (Index i = 0; i < n.key; ++i) rows[i] = i * n.value;
    io.scratch(io.threads() * n.value * Index{sizeof(float)});
    return [=, this, &kernels = io.kernels(), tasks = io.shape(query)[0] * heads](const Frame& f) {
      f.pool.run(tasks, [&](Index task, int worker) {
        run_head(kernels, f, n, task, rows.data(), f.scratch<float>() + worker * n.value);
      });
    };
  }
};

}  // namespace

Table linear_attention_table() {
  return {define<LinearAttention>("LinearAttention", {3, 6}, keeps_half)};
}

}  // namespace skerry::ops

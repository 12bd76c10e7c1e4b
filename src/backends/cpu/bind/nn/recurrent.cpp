// Kernels that carry a state along a sequence.

#include <cmath>

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/packed_layers.h"

namespace skerry::cpu {
namespace {

Kernel bind_recurrence(const ops::Recurrence& op, Binding& io,
                       std::span<const IntegerMatrix> integers) {
  using In = ops::Recurrence::Input;
  const Shape x = io.shape(In::x);
  if (x[1] == 0) return {};
  io.describe(integers.empty() ? "recurrence" : "int8 recurrence",
              (Dim(io.size(In::x)) * op.hidden).value());
  return visit_float(io.dtype(In::x), [&]<class T>(T) -> Kernel {
    const Recurrence<T> recurrence(io.kernels(), op.cell, {x[0], x[1], op.hidden}, op.packed,
                                   io.threads(), integers);
    io.scratch(recurrence.scratch_bytes());
    return [recurrence](const Frame& f) {
      recurrence.run(f.pool,
                     {f.in<T>(In::x), f.in<T>(In::weights), f.in<T>(In::bias),
                      f.in<std::int32_t>(In::lengths), f.in<T>(In::first_h), f.in<T>(In::first_c),
                      f.in<T>(In::peepholes), f.out<T>(0), f.out<T>(1), f.out<T>(2)},
                     f.scratch());
    };
  });
}

Kernel bind(const ops::Recurrence& op, Binding& io) { return bind_recurrence(op, io, {}); }

Kernel bind(const IntegerRecurrence& op, Binding& io) {
  return bind_recurrence(op.layer, io, op.matrices);
}

struct HeadSizes {
  Index positions;
  Index key;
  Index value;
  Index decays;  // At one position, as are the betas
  Index betas;
};

/// Runs one head of one sample. `update` has room for one value.
void run_head(const ops::LinearAttention& op, const KernelSet& kernels, const Frame& f,
              const HeadSizes& n, Index task, const Index* rows, float* update) {
  using enum ops::LinearAttention::Input;
  const Index head = task % op.heads;
  const Index area = n.key * n.value;
  float* state = f.out<float>(1) + task * area;
  f.in<float>(past) != nullptr ? std::copy_n(f.in<float>(past) + task * area, area, state)
                               : std::fill_n(state, area, 0);
  const auto recall = [&](const float* probe, float* out) {
    kernels.blend(state, rows, probe, n.key, out, n.value);
  };
  const float factor = op.scale != 0 ? op.scale : 1 / std::sqrt(static_cast<float>(n.key));
  for (Index t = task / op.heads * n.positions, end = t + n.positions; t < end; ++t) {
    const float* k =
        f.in<float>(key) + (t * op.key_heads + head / (op.heads / op.key_heads)) * n.key;
    const float* v = f.in<float>(value) + (t * op.heads + head) * n.value;
    for (Index i = 0; i < n.key && op.decays; ++i) {
      const Index at = t * n.decays + (n.decays == op.heads ? head : head * n.key + i);
      const float kept = std::exp(f.in<float>(decay)[at]);
      for (Index j = 0; j < n.value; ++j) state[i * n.value + j] *= kept;
    }
    if (op.corrects) {
      recall(k, update);
      const float rate = f.in<float>(beta)[t * n.betas + head % n.betas];
      for (Index j = 0; j < n.value; ++j) update[j] = rate * (v[j] - update[j]);
      v = update;
    }
    for (Index i = 0; i < n.key; ++i) {
      for (Index j = 0; j < n.value; ++j) state[i * n.value + j] += k[i] * v[j];
    }
    if (float* all = f.out<float>(2)) std::copy_n(state, area, all + (t * op.heads + head) * area);
    const Index readers = op.output_heads / op.heads;
    for (Index o = head * readers; o < (head + 1) * readers; ++o) {
      float* y = f.out<float>() + (t * op.output_heads + o) * n.value;
      recall(f.in<float>(query) +
                 (t * op.query_heads + o / (op.output_heads / op.query_heads)) * n.key,
             y);
      for (Index j = 0; j < n.value; ++j) y[j] *= factor;
    }
  }
}

Kernel bind(const ops::LinearAttention& op, Binding& io) {
  using enum ops::LinearAttention::Input;
  const auto width = [&](int i) { return io.has(i) ? io.shape(i)[2] : 0; };
  const HeadSizes n = {io.shape(query)[1], width(key) / op.key_heads, width(value) / op.heads,
                       width(decay), width(beta)};
  require(n.key > 0 && n.value > 0, "the keys and the values should not be empty");
  if (io.out_size(1) == 0) return {};
  Ints rows(n.key);
  for (Index i = 0; i < n.key; ++i) rows[i] = i * n.value;
  io.scratch(io.threads() * n.value * Index{sizeof(float)});
  return [=, &op, &kernels = io.kernels(), tasks = io.shape(query)[0] * op.heads](const Frame& f) {
    f.pool.run(tasks, [&](Index task, int worker) {
      run_head(op, kernels, f, n, task, rows.data(), f.scratch<float>() + worker * n.value);
    });
  };
}

}  // namespace

Binders recurrent_binders() {
  return {binder<ops::Recurrence, bind>(), binder<IntegerRecurrence, bind>(),
          binder<ops::LinearAttention, bind>()};
}

}  // namespace skerry::cpu

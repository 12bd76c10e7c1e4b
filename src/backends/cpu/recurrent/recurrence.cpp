#include "backends/cpu/recurrent/recurrence.h"

#include <cmath>
#include <numeric>
#include <optional>

#include "core/ops/lowered/conv.h"
#include "core/ops/nn/recurrent.h"
#include "core/platform/memory.h"

namespace skerry::cpu {
namespace {

/// A task with fewer rows would be bound by reading the weights, and gain nothing from its thread.
constexpr Index least_task_rows = 4;

/// Threads that share one product synchronize at each step, which pays from this many weights on.
constexpr Index least_shared_weights = Index{1} << 17;

/// This many gates stay in L1 from one operation to the next.
constexpr Index most_block_gates = 4096;

template <class T>
T* offset_by(T* data, Index offset) {
  return data != nullptr ? data + offset : nullptr;
}

/// Rows of any type, `stride` apart.
template <class T>
struct RowsOf {
  T& at(Index row, Index column) const { return data[row * stride + column]; }
  RowsOf from(Index row, Index column) const { return {&at(row, column), stride}; }
  operator RowsOf<const T>() const { return {data, stride}; }

  T* data;
  Index stride;
};

/// `in` may be `out`.
template <class T>
void activate(const KernelSet& kernels, const ops::GateFunction& f, RowsOf<T> in, RowsOf<T> out,
              Index rows, Index columns) {
  if constexpr (std::is_same_v<T, float>) {
    if (f.plain == nullptr)
      return kernels.activate(f.activation, {in.data, in.stride}, {out.data, out.stride}, rows,
                              columns);
  }
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < columns; ++c) out.at(r, c) = static_cast<T>(f(in.at(r, c)));
  }
}

}  // namespace

/// Takes some rows of the batch through all steps, in one direction.
template <class T>
class Recurrence<T>::Task {
 public:
  Task(const Recurrence& r, const Operands& io, Index task, std::byte* scratch, ThreadPool& pool,
       bool shares_products)
      : r_(r),
        io_(io),
        pool_(pool),
        shares_products_(shares_products),
        direction_(task % r.cell_.directions()),
        first_(task / r.cell_.directions() * r.task_rows_),
        bytes_(scratch),
        gates_(reinterpret_cast<T*>(scratch + r.integer_bytes_)),
        h_rows_(reinterpret_cast<const T**>(scratch + r.task_bytes_) - rows_) {}

  void run() {
    const Index state = (direction_ * r_.sizes_.batch + first_) * n_;
    for (Index row = 0; row < rows_; ++row) {
      h_rows_[row] = h_ + row * n_;
      // A sequence of no steps ends in zeros, as in ONNX Runtime.
      const bool empty = length(row) == 0;
      load(empty ? nullptr : offset_by(io_.first_h, state + row * n_), h_ + row * n_);
      load(empty ? nullptr : offset_by(io_.first_c, state + row * n_), c_ + row * n_);
    }
    const bool backward = direction_ == 1 || r_.cell_.direction == ops::Cell::Direction::reverse;
    for (Index i = 0; i < r_.sizes_.steps; ++i) step(backward ? r_.sizes_.steps - 1 - i : i);
    if (io_.last_h != nullptr) std::copy_n(h_, rows_ * n_, io_.last_h + state);
    if (io_.last_c != nullptr) std::copy_n(c_, rows_ * n_, io_.last_c + state);
  }

 private:
  using enum Arithmetic;

  Index length(Index row) const {
    return io_.lengths != nullptr ? io_.lengths[first_ + row] : r_.sizes_.steps;
  }

  void load(const T* from, T* to) const {
    from != nullptr ? std::copy_n(from, n_, to) : std::fill_n(to, n_, T{0});
  }

  void step(Index time) {
    const Index batch = r_.sizes_.batch;
    reverses_panels_ = !reverses_panels_;
    const T* x = io_.x + (time * batch + first_) * x_stride_ + direction_ * width_;
    r_.cell_.kind == ops::Cell::Kind::gru ? gru_products(x) : product(0, h_, x);
    for (Index row = 0; row < rows_; row += std::max<Index>(block_, 1)) {
      const Index most = std::min(rows_ - row, divide_up(most_block_gates, width_));
      block_ = 0;
      while (block_ < most && time < length(row + block_)) ++block_;
      const RowsOf<T> gates{gates_ + row * width_, width_};
      const RowsOf<T> h{h_ + row * n_, n_};
      switch (r_.cell_.kind) {
        case ops::Cell::Kind::rnn: gate(0, gates, h, n_); break;
        case ops::Cell::Kind::gru: finish_gru(gates, {x + row * x_stride_, x_stride_}, h); break;
        case ops::Cell::Kind::lstm: finish_lstm(gates, h, {c_ + row * n_, n_}); break;
      }
      if (io_.y == nullptr) continue;
      T* y = io_.y + ((time * r_.cell_.directions() + direction_) * batch + first_ + row) * n_;
      block_ > 0 ? std::copy_n(h.data, block_ * n_, y) : std::fill_n(y, n_, T{0});
    }
  }

  /// A GRU has no cell state, so `c_` is free to hold the state after the reset.
  void gru_products(const T* x) {
    product(0, h_, x);
    product(1, h_, x);
    block_ = rows_;
    const RowsOf<T> gates{gates_, width_};
    gate(0, gates, gates, 2 * n_);
    if (r_.cell_.linear_before_reset) return product(2, h_, nullptr);
    combine(multiply, gates.from(0, n_), {h_, n_}, {c_, n_});
    product(2, c_, x);
  }

  void finish_gru(RowsOf<T> gates, RowsOf<const T> x, RowsOf<T> h) const {
    const RowsOf<T> candidate = gates.from(0, 2 * n_);
    if (r_.cell_.linear_before_reset) {
      combine(multiply, candidate, gates.from(0, n_), candidate);
      combine(add, candidate, x.from(0, 2 * n_), candidate);
    }
    gate(1, candidate, candidate, n_);
    combine(subtract, h, candidate, h);
    combine(multiply, h, gates, h);
    combine(add, h, candidate, h);
  }

  void finish_lstm(RowsOf<T> input, RowsOf<T> h, RowsOf<T> c) const {
    const RowsOf<T> output = input.from(0, n_);
    const RowsOf<T> forget = input.from(0, 2 * n_);
    const RowsOf<T> candidate = input.from(0, 3 * n_);
    // The old `h` is no longer needed, so it serves as scratch memory.
    const auto peep = [&](RowsOf<T> values) {
      combine(multiply, {io_.peepholes + direction_ * 3 * n_ + (values.data - input.data), 0}, c,
              h);
      combine(add, values, h, values);
      gate(0, values, values, n_);
    };
    if (io_.peepholes == nullptr) {
      gate(0, input, input, 3 * n_);
    } else {
      peep(input);
      peep(forget);
    }
    if (r_.cell_.input_forget) {
      each(n_, [&](Index r, Index i) { forget.at(r, i) = 1 - input.at(r, i); });
    }
    gate(1, candidate, candidate, n_);
    combine(multiply, c, forget, c);
    combine(multiply, candidate, input, candidate);
    combine(add, c, candidate, c);
    if (io_.peepholes != nullptr) peep(output);
    activate(r_.kernels_, functions_[2], c, h, block_, n_);
    combine(multiply, h, output, h);
  }

  template <class F>
  void each(Index columns, const F& f) const {
    for (Index r = 0; r < block_; ++r) {
      for (Index i = 0; i < columns; ++i) f(r, i);
    }
  }

  void gate(int function, RowsOf<T> in, RowsOf<T> out, Index columns) const {
    if (const std::optional<T> clip = r_.cell_.clip) {
      each(columns,
           [&](Index r, Index i) { in.at(r, i) = std::clamp(in.at(r, i), -*clip, *clip); });
    }
    activate(r_.kernels_, functions_[function], in, out, block_, columns);
  }

  void combine(Arithmetic op, RowsOf<const T> a, RowsOf<const T> b, RowsOf<T> out) const {
    if constexpr (std::is_same_v<T, float>) {
      r_.kernels_.arithmetic(op, {}, {a.data, a.stride}, {b.data, b.stride}, {out.data, out.stride},
                             block_, n_);
    } else {
      each(n_, [&](Index r, Index i) {
        const T y = op == subtract ? -b.at(r, i) : b.at(r, i);
        out.at(r, i) = op == multiply ? a.at(r, i) * y : a.at(r, i) + y;
      });
    }
  }

  /// Sets the gates of one matrix to `in * weights + bias + x`. `x` may be null.
  void product(Index matrix, const T* in, const T* x) const {
    const Index group = direction_ * r_.cell_.matrices() + matrix;
    const T* bias = offset_by(io_.bias, group * r_.columns_);
    T* out = gates_ + matrix * r_.columns_;
    x = offset_by(x, matrix * r_.columns_);
    if constexpr (std::is_same_v<T, float>) {
      if (!r_.integers_.empty()) return integer_product(x, out);
      if (r_.packed_) return packed_product(group, in, {bias, {x, x_stride_}}, out);
    }
    for (Index row = 0; row < rows_; ++row) {
      for (Index column = 0; column < r_.columns_; ++column) {
        const T* weights = io_.weights + (group * r_.columns_ + column) * n_;
        const T sum = std::inner_product(weights, weights + n_, in + row * n_,
                                         bias != nullptr ? bias[column] : 0);
        out[row * width_ + column] = x != nullptr ? sum + x[row * x_stride_ + column] : sum;
      }
    }
  }

  /// The last task may have fewer rows. Its product then also takes spare ones, and drops them.
  void integer_product(const T* x, T* out) const
    requires std::is_same_v<T, float>
  {
    constexpr int zero = 128;
    const KernelSet& k = r_.kernels_;
    const IntegerMatrix& matrix = r_.integers_[direction_];
    auto* sums = reinterpret_cast<float*>(bytes_);
    float* steps = sums + r_.task_rows_ * width_;
    auto* state = reinterpret_cast<Byte*>(steps + r_.task_rows_);
    for (Index row = 0; row < rows_; ++row) {
      const auto [least, most] = k.integers->extremes(h_ + row * n_, n_);
      steps[row] = (std::isnan(most) ? most : std::max(-least, most)) / 127;
      k.integers->quantize(h_ + row * n_, steps[row], {.zero = zero}, state + row * n_, n_);
    }
    const IntegerConvolution& product = *r_.integer_products_[direction_];
    product.run(pool_, {state,
                        zero,
                        matrix.packing.words.values<float>().data(),
                        {.scale = matrix.scales.data()},
                        sums,
                        width_,
                        bytes_ + r_.integer_bytes_ - product.scratch_bytes(),
                        reverses_panels_});
    k.arithmetic(multiply, {}, {sums, width_}, {steps, 1, 0}, {out, width_}, rows_, width_);
    k.arithmetic(add, {}, {out, width_}, {x, x_stride_}, {out, width_}, rows_, width_);
  }

  void packed_product(Index group, const T* in, const Epilogue& epilogue, T* out) const
    requires std::is_same_v<T, float>
  {
    const Panels& panels = r_.panels_;
    const Index shares = shares_products_ ? std::min<Index>(pool_.threads(), panels.count()) : 1;
    const auto compute = [&](Index share, int) {
      const Index begin = panels.count() * share / shares;
      const Index end = panels.count() * (share + 1) / shares;
      for (Index i = begin; i < end; ++i) {
        const Index panel = reverses_panels_ ? begin + end - 1 - i : i;
        const Index first = panels.first(panel);
        r_.sum_.multiply(r_.kernels_,
                         {.rows = h_rows_,
                          .row_count = rows_,
                          .shift = in - h_,
                          .panel = io_.weights + (group * panels.padded_total() + first) * n_,
                          .columns = panels.columns(panel),
                          .out = {out + first, width_},
                          .epilogue = shifted(epilogue, 0, first)},
                         partial_ + first * rows_);
      }
    };
    shares > 1 ? pool_.run(shares, compute) : compute(0, 0);
  }

  const Recurrence& r_;
  const Operands& io_;
  ThreadPool& pool_;
  bool shares_products_;  // The task has the threads to itself
  Index n_ = r_.sizes_.hidden;
  Index width_ = r_.cell_.gates() * n_;  // Of all gates
  Index direction_;
  Index first_;
  Index rows_ = std::min(r_.task_rows_, r_.sizes_.batch - first_);
  Index x_stride_ = r_.cell_.directions() * width_;
  const ops::GateFunction* functions_ =
      &r_.cell_.functions[direction_ * r_.cell_.functions_per_direction()];
  std::byte* bytes_;
  T* gates_;
  T* h_ = gates_ + rows_ * width_;
  T* c_ = h_ + rows_ * n_;
  T* partial_ = c_ + rows_ * n_;
  const T** h_rows_;
  // Steps take the panels in alternate orders, to start with those that are still in the cache.
  bool reverses_panels_ = true;
  Index block_ = 0;  // The rows whose gates are being computed. None of their sequences has ended
};

template <class T>
Recurrence<T>::Recurrence(const KernelSet& kernels, const ops::Cell& cell, Sizes sizes, bool packed,
                          int threads, std::span<const IntegerMatrix> integers)
    : kernels_(kernels), cell_(cell), sizes_(sizes), packed_(packed), integers_(integers) {
  const Index shares =
      std::min(divide_up(threads, cell.directions()), sizes.batch / least_task_rows);
  task_rows_ = divide_up(sizes.batch, std::max<Index>(shares, 1));
  const Index row_size = (cell.gates() + 2) * sizes.hidden + panels_.padded_total();
  for (const IntegerMatrix& matrix : integers) {
    const ops::ConvGeometry geometry = {{.out_channels = columns_, .in_channels = sizes.hidden}};
    const auto& product = integer_products_.emplace_back(
        make_convolution(kernels, matrix.packing, geometry.shape({task_rows_, sizes.hidden}), 1));
    const Index row_bytes = (columns_ + 1) * Index{sizeof(float)} + sizes.hidden;
    integer_bytes_ = std::max(integer_bytes_, round_up(task_rows_ * row_bytes, memory_alignment) +
                                                  product->scratch_bytes());
  }
  task_bytes_ =
      integer_bytes_ +
      round_up(task_rows_ * (row_size * Index{sizeof(T)} + Index{sizeof(T*)}), memory_alignment);
}

template <class T>
void Recurrence<T>::run(ThreadPool& pool, const Operands& operands, std::byte* scratch) const {
  for (Index row = 0; row < sizes_.batch && operands.lengths != nullptr; ++row)
    ops::Recurrence::check_length(operands.lengths[row], sizes_.steps);
  const Index weights = columns_ * sizes_.hidden;
  if (tasks() == 1) {
    return Task(*this, operands, 0, scratch, pool, weights >= least_shared_weights).run();
  }
  const Index cost = std::min(sizes_.steps * task_rows_, Index{1} << 20) * weights / kernels_.lanes;
  parallel_for(pool, tasks(), cost + 1, [&](Index task) {
    Task(*this, operands, task, scratch + task * task_bytes_, pool, false).run();
  });
}

template class Recurrence<float>;
template class Recurrence<double>;

}  // namespace skerry::cpu

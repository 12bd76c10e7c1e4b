// The kernels of a language model's fused nodes.

#include <cmath>

#include "backends/cpu/attention/attention.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/decoder_nodes.h"

namespace skerry::cpu {
namespace {

Kernel bind_rms_norm(const RmsNorm& op, Binding& io) {
  io.describe("normalize");
  return row_kernel(io, 1,
                    [&op, &kernels = io.kernels(), columns = io.shape(0).back()](
                        const Frame& f, Index begin, Index end) {
                      kernels.normalize({f.in<float>(RmsNorm::x) + begin * columns, columns}, false,
                                        f.in<float>(RmsNorm::scale), nullptr, op.epsilon,
                                        {f.out<float>() + begin * columns, columns}, end - begin,
                                        columns);
                    });
}

Kernel bind_rotate(const Rotate& op, Binding& io) {
  using enum Rotate::Input;
  const Shape y = io.out_shape();
  const Shape batch = {y[0], y[1]};
  const auto matrices = [&](int input, const Ints& perm) {
    return ops::operand_matrices(io.shape(input), perm, batch);
  };
  io.describe("rotate");
  return [&kernels = io.kernels(), batch, rows = y[2], half = y[3] / 2,
          second = io.shape(cos)[3] - y[3] / 2,
          layouts = std::array{matrices(x, op.perm), matrices(cos, {}), matrices(sin, {})}](
             const Frame& f) {
    parallel_for(f.pool, batch[0] * batch[1], 4 * rows * half, [&](Index i) {
      const auto in = [&](int k) {
        return Rows{f.in<float>(k) + layouts[k].offset(batch, i), layouts[k].matrix.row_stride};
      };
      kernels.rotate(in(x), in(cos), in(sin), second,
                     {f.out<float>() + i * rows * 2 * half, 2 * half}, rows, half);
    });
  };
}

/// Takes one sample at a time, so that the attention finds its cache in L2.
class CachedAttentionKernel {
 public:
  CachedAttentionKernel(const CachedAttention& op, Binding& io)
      : op_(op),
        kernels_(io.kernels()),
        batch_(io.shape(In::query)[0]),
        steps_(io.shape(In::query)[1]),
        past_(io.shape(In::past_keys)[2]),
        present_(io.out_shape(1)[2]),
        past_rows_{io.stored_shape(In::past_keys)[2], io.stored_shape(In::past_values)[2]},
        present_rows_(stored_rows(io)),
        positions_(io.has(In::cos) ? io.shape(In::cos)[0] : 0),
        query_stride_(io.shape(In::query)[2]),
        attention_(kernels_, op.attention, layout(io.has(In::cos)), io.threads()),
        queries_(io.scratch(steps_ * op.heads * op.size * Index{sizeof(float)})),
        mask_(io.scratch((steps_ + present_) * Index{sizeof(float)})),
        attention_scratch_(io.scratch(attention_.scratch_bytes())) {}

  void operator()(const Frame& f) const {
    for (Index sample = 0; sample < batch_; ++sample) {
      // A first prompt may be padded on the right, and is then longer than its sample.
      const Index length = Index{f.in<std::int32_t>(In::last)[sample]} + 1;
      require(length >= (*f.in<Index>(In::total) == steps_ ? 0 : steps_),
              "seqlens_k gives a sequence {} positions, but {} are new", length, steps_);
      const Index start = std::max<Index>(length - steps_, 0);
      require(start <= past_, "seqlens_k gives a sequence {} past positions, but the cache has {}",
              start, past_);
      require(start + steps_ <= present_,
              "a sequence has {} positions, but the total length and the cache allow only {}",
              start + steps_, present_);
      require(f.in(In::cos) == nullptr || start + steps_ <= positions_,
              "a sequence has {} positions, but the rotary tables have only {}", start + steps_,
              positions_);
      const Index written = f.in(In::past_keys) == f.out(1) ? steps_ : present_;
      parallel_for(f.pool, 2 * op_.shared, written * op_.size,
                   [&](Index i) { append(f, sample, start, i / op_.shared, i % op_.shared); });
      if (steps_ > 0) attend(f, sample, start);
    }
  }

 private:
  using In = CachedAttention::Input;

  /// The caches grow in place only if no new row replaces one of the past, as it does after
  /// padding.
  std::array<Index, 2> stored_rows(Binding& io) const {
    const auto ends_cache = [&](Index last) { return last + 1 == present_; };
    if (!io.grows_caches() || past_ + steps_ != present_ ||
        !std::ranges::all_of(io.ints(In::last), ends_cache)) {
      return {present_, present_};
    }
    return {io.continue_cache(In::past_keys, 1)[2], io.continue_cache(In::past_values, 2)[2]};
  }

  /// The mask's rows are one row, shifted by one for each query.
  ops::Attention::Layout layout(bool rotates) const {
    const Index size = op_.size;
    const Index group = op_.heads / op_.shared;
    const Shape by_head = {group * size, size};
    return {{op_.shared, group},
            steps_,
            size,
            present_,
            size,
            {by_head, {rotates ? op_.heads * size : query_stride_, 1}},
            {{present_rows_[0] * size, 0}, {1, size}},
            {{present_rows_[1] * size, 0}, {size, 1}},
            {{0, 0}, {-1, 1}},
            {by_head, {op_.heads * size, 1}}};
  }

  /// Copies rows of one head, which stand at the positions from `start` on.
  void put(const Frame& f, Rows from, OutputRows to, Index start, bool rotates) const {
    if (!rotates) return kernels_.activate({}, from, to, steps_, op_.size);
    const Index half = op_.size / 2;
    kernels_.rotate(from, {f.in<float>(In::cos) + start * half, half},
                    {f.in<float>(In::sin) + start * half, half}, 0, to, steps_, half);
  }

  /// `kind` is 0 for the keys, and 1 for the values.
  void append(const Frame& f, Index sample, Index start, Index kind, Index head) const {
    const Index size = op_.size;
    const Index matrix = sample * op_.shared + head;
    float* cache = f.out<float>(1 + kind) + matrix * present_rows_[kind] * size;
    const float* past = f.in<float>(In::past_keys + kind) + matrix * past_rows_[kind] * size;
    // What a cache holds after a sample's end may be anything, even NaN.
    if (past != cache) std::copy_n(past, start * size, cache);
    std::fill(cache + start * size, cache + present_ * size, 0.0F);
    const float* own = f.in<float>(In::key + kind);
    const Index stride = own != nullptr ? op_.shared * size : query_stride_;
    if (own == nullptr) own = f.in<float>(In::query) + (op_.heads + kind * op_.shared) * size;
    put(f, {own + sample * steps_ * stride + head * size, stride}, {cache + start * size, size},
        start, kind == 0 && f.in(In::cos) != nullptr);
  }

  void attend(const Frame& f, Index sample, Index start) const {
    const Index width = op_.heads * op_.size;
    const float* queries = f.in<float>(In::query) + sample * steps_ * query_stride_;
    if (f.in(In::cos) != nullptr) {
      auto* rotated = f.scratch<float>(queries_);
      for (Index at = 0; at < width; at += op_.size)
        put(f, {queries + at, query_stride_}, {rotated + at, width}, start, true);
      queries = rotated;
    }
    float* mask = f.scratch<float>(mask_) + steps_;
    std::fill(mask - steps_, mask + present_, -INFINITY);
    const Index oldest = op_.window > 0 ? std::max(start + 1 - op_.window, -steps_) : -steps_;
    std::fill(mask + oldest, mask + start + 1, 0.0F);
    const auto cache = [&](int kind) {
      return f.out<float>(1 + kind) + sample * op_.shared * present_rows_[kind] * op_.size;
    };
    attention_.run(f.pool,
                   {queries, cache(0), cache(1), mask, f.out<float>() + sample * steps_ * width},
                   f.scratch(attention_scratch_));
  }

  const CachedAttention& op_;
  const KernelSet& kernels_;
  Index batch_;
  Index steps_;
  Index past_;
  Index present_;
  std::array<Index, 2> past_rows_;  // With spare ones: of the keys, and of the values
  std::array<Index, 2> present_rows_;
  Index positions_;
  Index query_stride_;
  Attention attention_;
  Index queries_;  // These three are offsets in scratch memory
  Index mask_;
  Index attention_scratch_;
};

Kernel bind_cached_attention(const CachedAttention& op, Binding& io) {
  io.describe("attention", (Dim(io.out_size()) * io.out_shape(1)[2] * 2).value());
  return CachedAttentionKernel(op, io);
}

}  // namespace

Binders decoder_binders() {
  return {binder<RmsNorm, bind_rms_norm>(), binder<Rotate, bind_rotate>(),
          binder<CachedAttention, bind_cached_attention>()};
}

}  // namespace skerry::cpu

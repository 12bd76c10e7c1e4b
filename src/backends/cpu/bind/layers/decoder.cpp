// The kernels of a language model's fused nodes.

#include <cmath>

#include "backends/cpu/attention/attention.h"
#include "backends/cpu/bind/binders.h"
#include "backends/cpu/lower/decoder_nodes.h"

namespace skerry::cpu {
namespace {

Kernel bind_rms_norm(const RmsNorm& op, Binding& io) {
  io.allow_overwrite(RmsNorm::x);
  io.describe("normalize");
  return [&op, &kernels = io.kernels(), columns = io.shape(0).back(),
          count = io.out_size()](const Frame& f) {
    f.pool.run_ranges(count / columns, columns, [&](Index begin, Index end, int) {
      kernels.normalize({f.in<float>(RmsNorm::x) + begin * columns, columns}, false,
                        f.in<float>(RmsNorm::scale), nullptr, op.epsilon,
                        {f.out<float>() + begin * columns, columns}, end - begin, columns);
    });
  };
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
      parallel_for(f.pool, 2 * op_.shared, present_ * op_.size,
                   [&](Index i) { append(f, sample, start, i / op_.shared, i % op_.shared); });
      if (steps_ > 0) attend(f, sample, start);
    }
  }

 private:
  using In = CachedAttention::Input;

  /// The mask's rows are one row, shifted by one for each query.
  ops::Attention::Layout layout(bool rotates) const {
    const Index size = op_.size;
    const Index group = op_.heads / op_.shared;
    const Shape by_head = {group * size, size};
    const Shape by_cache = {present_ * size, 0};
    return {{op_.shared, group},
            steps_,
            size,
            present_,
            size,
            {by_head, {rotates ? op_.heads * size : query_stride_, 1}},
            {by_cache, {1, size}},
            {by_cache, {size, 1}},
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
    float* cache = f.out<float>(1 + kind) + matrix * present_ * size;
    // What a cache holds after a sample's end may be anything, even NaN.
    std::copy_n(f.in<float>(In::past_keys + kind) + matrix * past_ * size, start * size, cache);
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
    const Index cache = sample * op_.shared * present_ * op_.size;
    attention_.run(f.pool,
                   {queries, f.out<float>(1) + cache, f.out<float>(2) + cache, mask,
                    f.out<float>() + sample * steps_ * width},
                   f.scratch(attention_scratch_));
  }

  const CachedAttention& op_;
  const KernelSet& kernels_;
  Index batch_;
  Index steps_;
  Index past_;
  Index present_;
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

#include "quantize/calibrate/weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "backends/cpu/gemm/batched_gemm.h"
#include "core/ops/common/window_attributes.h"
#include "core/platform/cpu.h"

namespace skerry::quantization {
namespace {

/// The largest block of a Hessian: 64 channels of a 3x3 kernel. Time and memory grow in proportion.
constexpr Index largest_block = 576;

/// The patches to draw from all batches together.
constexpr Index wanted_patches = 8192;

}  // namespace

bool HessianCollector::suits(const Node& node, const LayerConstants& layer) {
  return node.op != Op::ConvTranspose && !node.attributes.flag("transA") &&
         element_count(layer.weights.shape(), 2, layer.weights.rank()) <= largest_block;
}

HessianCollector::HessianCollector(const Node& node, const LayerConstants& layer, Index batches)
    : node_(node),
      kernel_(layer.weights.shape().begin() + 2, layer.weights.shape().end()),
      columns_(layer.depth() * layer.groups),
      per_batch_(divide_up(wanted_patches, batches)) {
  Index parts = divide_up(layer.depth(), largest_block);
  while (layer.depth() % parts != 0) ++parts;
  hessian_.block = layer.depth() / parts;
  hessian_.sums.resize(columns_ * hessian_.block);
  capacity_ = std::clamp<Index>(hessian_.block / 2, 64, 256);
  patches_.resize(capacity_ * columns_);
}

void HessianCollector::add(const Tensor& input, ThreadPool& pool) {
  if (input.size() == 0) return;
  const Shape& shape = input.shape();
  Window window;
  if (!kernel_.empty()) {
    window = ops::WindowAttributes(node_.attributes)
                 .window(to_dims({shape.begin() + 2, shape.end()}), to_dims(kernel_));
  }
  const Index pixels = volume(window, &WindowAxis::size);
  const Index places = volume(window, &WindowAxis::out);
  Ints offsets(element_count(kernel_));
  const Index image_size = columns_ / std::ssize(offsets) * pixels;
  const Index total = input.size() / image_size * places;
  const Index count = std::min(total, per_batch_);
  for (Index i = 0; i < count; ++i) {
    // Stratified sampling: one patch from each run, at offsets that the golden ratio spreads
    // evenly.
    phase_ = std::fmod(phase_ + std::numbers::phi, 1);
    const Index patch = (i * total + static_cast<Index>(phase_ * total)) / count;
    std::ranges::fill(offsets, -1);  // A tap that keeps this offset is padding
    for_taps(window, patch % places, [&](Index tap, Index at) { offsets[tap] = at; });
    const float* image = input.values<float>().data() + patch / places * image_size;
    float* out = &patches_[waiting_ * columns_];
    for (Index channel = 0; channel < columns_ / std::ssize(offsets); ++channel) {
      for (const Index offset : offsets) *out++ = offset < 0 ? 0 : image[channel * pixels + offset];
    }
    if (++waiting_ == capacity_) flush(pool);
  }
}

void HessianCollector::flush(ThreadPool& pool) {
  if (waiting_ == 0) return;
  const Index size = hessian_.block;
  const Index rows = std::exchange(waiting_, 0);
  Floats transposed(columns_ * rows);
  const cpu::KernelSet& kernels = cpu::kernel_set(default_isa());
  kernels.transpose({patches_.data(), columns_}, {transposed.data(), rows}, rows, columns_);
  const cpu::BatchedGemm product(kernels,
                                 {.batch = {columns_ / size},
                                  .rows = size,
                                  .depth = rows,
                                  .columns = size,
                                  .a = {{size * rows}, {rows, 1}},
                                  .b = {{size}, {columns_, 1}},
                                  .y = {{size * size}, {size, 1}}},
                                 pool.threads());
  Tensor scratch(DType::u8, {product.scratch_bytes()});
  Tensor sums(DType::f32, {columns_, size});
  product.run(pool, transposed.data(), patches_.data(), sums.values<float>().data(),
              scratch.bytes());
  std::ranges::transform(hessian_.sums, sums.values<float>(), hessian_.sums.begin(), std::plus());
  hessian_.rows += rows;
}

Hessian HessianCollector::finish(ThreadPool& pool) && {
  flush(pool);
  patches_ = Floats();
  return std::move(hessian_);
}

}  // namespace skerry::quantization

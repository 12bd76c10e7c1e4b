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

constexpr Index band_rows = 128;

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
  // Each block is symmetric, so a band of its rows needs no columns beyond the diagonal.
  const Index blocks = columns_ / size;
  for (Index first = 0; first < size; first += band_rows) {
    const Index end = std::min(first + band_rows, size);
    const Index height = end - first;
    const cpu::BatchedGemm product(kernels,
                                   {.batch = {blocks},
                                    .rows = height,
                                    .depth = rows,
                                    .columns = end,
                                    .a = {{size * rows}, {rows, 1}},
                                    .b = {{size}, {columns_, 1}},
                                    .y = {{height * end}, {end, 1}}},
                                   pool.threads());
    Tensor scratch(DType::u8, {product.scratch_bytes()});
    Tensor band(DType::f32, {blocks, height, end});
    float* sums = band.values<float>().data();
    product.run(pool, &transposed[first * rows], patches_.data(), sums, scratch.bytes());
    for (Index i = 0; i < blocks * height; ++i, sums += end) {
      float* total = &hessian_.sums[(i / height * size + first + i % height) * size];
      std::transform(total, total + end, sums, total, std::plus());
    }
  }
  hessian_.rows += rows;
}

Hessian HessianCollector::finish(ThreadPool& pool) && {
  flush(pool);
  patches_ = Floats();
  return std::move(hessian_);
}

}  // namespace skerry::quantization

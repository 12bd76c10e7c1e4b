#include "backends/cpu/conv/indirection.h"

namespace skerry::cpu {

Index taps_per_run(const ConvShape& shape, Staging staging) {
  const bool whole_line = reads_integers(staging) && shape.groups == 1 &&
                          shape.in_channels % per_word(staging) != 0 &&
                          shape.window[1].dilation == 1;
  return whole_line ? shape.window[1].kernel : 1;
}

bool needs_staging(const KernelSet& kernels, const ConvShape& shape, Staging staging) {
  if (std::ranges::any_of(shape.window, is_padded)) return true;
  if (staging != Staging::shorts && staging < Staging::quads) return staging != Staging::padding;
  return byte_shift(kernels, staging) != 0 || shape.in_channels % per_word(staging) != 0;
}

Indirection::Indirection(const KernelSet& kernels, const ConvShape& shape, Staging staging)
    : kernels_(kernels), shape_(shape), staging_(staging) {
  element_count(std::array{shape_.batch, height_, line_ / word});
}

std::vector<Run> Indirection::runs() const {
  std::vector<Run> runs;
  for (Index y = 0; y < down_.kernel; ++y) {
    for (Index x = 0; x < across_.kernel; x += run_taps_) {
      runs.push_back({(y * down_.dilation * line_ + x * across_.dilation * pixel_) / word,
                      divide_up(run_taps_ * group_, word)});
    }
  }
  return runs;
}

void Indirection::reserve(ScratchLayout& layout, Index pixels) {
  pointers_ = layout.add<const float*>(pixels);
  if (!staged_) return;
  const Index steps = pixels / across_.out - 1;
  const Index crossings = std::min(divide_up(steps, down_.out), shape_.batch - 1);
  const Index lines = steps * down_.stride + reach(down_) +
                      crossings * std::max<Index>(reach(down_) - down_.stride, 0);
  band_ = layout.add<Byte>(lines * line_ + word);  // The last run's padding may pass its line
}

void Indirection::convert(const Input& input, Index image, const Byte* source, Index pixels,
                          Byte* out) const {
  const IntegerKernels& integers = *kernels_.integers;
  const Index channels = groups_ * channels_;
  const Rows from = {reinterpret_cast<const float*>(source), channels};
  const OutputRows to = {reinterpret_cast<float*>(out), pixel_ / word};
  const auto& [scale, shift, activation] = input.prologue;
  switch (staging_) {
    case Staging::padding: std::copy_n(source, pixels * pixel_, out); return;
    case Staging::prologue:
      return kernels_.affine(activation, from, scale.data + image * scale.stride, shift, to, pixels,
                             channels);
    case Staging::bf16: return kernels_.layers->to_bf16(from, to, pixels, channels);
    case Staging::pairs:
      return integers.to_shorts({source, channels_}, input.zero, {out, group_}, pixels * groups_,
                                channels_);
    case Staging::shorts:
    case Staging::quads:
    case Staging::octets:
      return integers.shift({source, input_pixel_ / groups_}, byte_shift(kernels_, staging_),
                            {out, group_}, pixels * groups_, input_pixel_ / groups_);
  }
}

void Indirection::stage(const Input& input, Span lines, Byte* band) const {
  const Index left = std::min(across_.pad_begin, padded_extent(across_));
  const Index inside = std::min(across_.size, padded_extent(across_) - left);
  const auto filler = static_cast<Byte>(
      staging_ >= Staging::quads ? input.zero + byte_shift(kernels_, staging_) : 0);
  const auto pad = [&](Byte* begin, Byte* end) {
    if (staging_ != Staging::shorts) return std::fill(begin, end, filler);
    std::fill(reinterpret_cast<std::int16_t*>(begin), reinterpret_cast<std::int16_t*>(end),
              input.zero);
  };
  for (Index line = lines.begin; line < lines.end; ++line, band += line_) {
    const Index image = line / height_;
    if (down_.kernel == 1 && line % height_ % down_.stride != 0) continue;
    const Index y = line % height_ - down_.pad_begin;
    const Index count = y >= 0 && y < down_.size ? inside : 0;
    pad(band, band + left * pixel_);
    pad(band + (left + count) * pixel_, band + line_);
    if (count == 0) continue;
    const Index first = (image * down_.size + y) * across_.size;
    convert(input, image, static_cast<const Byte*>(input.x) + first * input_pixel_, count,
            band + left * pixel_);
  }
}

const float* const* Indirection::find(const Input& input, Span pixels, std::byte* scratch) const {
  const auto* image = static_cast<const Byte*>(input.x);
  Index first_line = 0;
  if (staged_) {
    first_line = first_line_read(pixels.begin / across_.out);
    const Index end_line = first_line_read(pixels.end / across_.out - 1) + reach(down_);
    stage(input, {first_line, end_line}, band_.in(scratch));
    image = band_.in(scratch);
  }
  const float** rows = pointers_.in(scratch);
  const Index step = across_.stride * pixel_;
  const bool evenly_spaced =
      across_.out * step == down_.stride * line_ && down_.out * down_.stride == height_;
  for (Index pixel = pixels.begin; pixel < pixels.end;) {
    const Index column = pixel % across_.out;
    const Index rest = pixels.end - pixel;
    const Index count = evenly_spaced ? rest : std::min(across_.out - column, rest);
    const Index line = first_line_read(pixel / across_.out) - first_line;
    point_at_bytes(rows, image + line * line_ + column * step, step, count);
    rows += count;
    pixel += count;
  }
  return pointers_.in(scratch);
}

Lookahead Indirection::input_of(const void* x, Span pixels) const {
  const auto offset = [&](Index pixel) {
    const Index line = pixel / across_.out;
    const Index y = line / down_.out * down_.size + line % down_.out * down_.stride +
                    std::max<Index>(reach(down_) - down_.stride - down_.pad_begin, 0);
    return std::min(y * across_.size + pixel % across_.out * across_.stride,
                    shape_.batch * down_.size * across_.size) *
           input_pixel_;
  };
  return {static_cast<const Byte*>(x) + offset(pixels.begin),
          offset(pixels.end) - offset(pixels.begin)};
}

}  // namespace skerry::cpu

#include "kernels/patches.h"

#include "kernels/panels.h"

namespace skerry::kernels {

Patches::Patches(const KernelSet& kernels, const ConvShape& shape, Staging staging)
    : kernels_(kernels),
      down_(shape.window[0]),
      across_(shape.window[1]),
      batch_(shape.batch),
      bf16_(staging == Staging::bf16),
      channels_(shape.groups * shape.in_channels),
      run_(divide_up(shape.in_channels, bf16_ ? 2 : 1)),
      pixel_(shape.groups * run_),
      staged_(staging != Staging::padding || is_padded(down_) || is_padded(across_)),
      height_(staged_ ? covered(down_) : down_.size),
      line_(element_count(std::array{staged_ ? covered(across_) : across_.size, pixel_})) {
  element_count(std::array{batch_, height_, line_});
}

std::vector<Run> Patches::runs() const {
  std::vector<Run> runs;
  for (Index y = 0; y < down_.kernel; ++y) {
    for (Index x = 0; x < across_.kernel; ++x) {
      runs.push_back({y * down_.dilation * line_ + x * across_.dilation * pixel_, run_});
    }
  }
  return runs;
}

void Patches::reserve(ScratchLayout& layout, Index pixels) {
  pointers_ = layout.add<const float*>(pixels);
  if (!staged_) return;
  const Index steps = pixels / across_.out - 1;
  const Index crossings = std::min(divide_up(steps, down_.out), batch_ - 1);
  const Index lines = steps * down_.stride + reach(down_) +
                      crossings * std::max<Index>(reach(down_) - down_.stride, 0);
  band_ = layout.add<float>(lines * line_);
}

void Patches::stage(const float* x, const Prologue& prologue, Span lines, float* band) const {
  const Index before = std::min(across_.pad_begin * pixel_, line_);
  const Index inside = std::min(across_.size * pixel_, line_ - before);
  for (Index line = lines.begin; line < lines.end; ++line, band += line_) {
    const Index image = line / height_;
    const Index y = line % height_ - down_.pad_begin;
    const Index count = y >= 0 && y < down_.size ? inside : 0;
    std::fill_n(band, before, 0.0F);
    std::fill(band + before + count, band + line_, 0.0F);
    if (count == 0) continue;
    const float* source = x + (image * down_.size + y) * across_.size * channels_;
    if (bf16_) {
      kernels_.layers->to_bf16({source, channels_}, {band + before, pixel_}, count / pixel_,
                               channels_);
    } else if (prologue.scale.data == nullptr) {
      std::copy_n(source, count, band + before);
    } else {
      kernels_.affine(prologue.activation, {source, channels_},
                      prologue.scale.data + image * prologue.scale.stride, prologue.shift,
                      {band + before, channels_}, count / channels_, channels_);
    }
  }
}

const float* const* Patches::find(const float* x, const Prologue& prologue, Span pixels,
                                  std::byte* scratch) const {
  Index first_line = 0;
  if (staged_) {
    first_line = first_line_read(pixels.begin / across_.out);
    const Index end_line = first_line_read(pixels.end / across_.out - 1) + reach(down_);
    stage(x, prologue, {first_line, end_line}, band_.in(scratch));
    x = band_.in(scratch);
  }
  const float** rows = pointers_.in(scratch);
  const Index step = across_.stride * pixel_;
  for (Index pixel = pixels.begin; pixel < pixels.end;) {
    const Index column = pixel % across_.out;
    const Index count = std::min(across_.out - column, pixels.end - pixel);
    point_at_rows(rows,
                  x + (first_line_read(pixel / across_.out) - first_line) * line_ + column * step,
                  step, count);
    rows += count;
    pixel += count;
  }
  return pointers_.in(scratch);
}

Lookahead Patches::input_of(const float* x, Span pixels) const {
  const auto offset = [&](Index pixel) {
    const Index line = pixel / across_.out;
    const Index y = line / down_.out * down_.size + line % down_.out * down_.stride +
                    std::max<Index>(reach(down_) - down_.stride - down_.pad_begin, 0);
    return std::min(y * across_.size + pixel % across_.out * across_.stride,
                    batch_ * down_.size * across_.size) *
           channels_;
  };
  return lookahead(x + offset(pixels.begin), offset(pixels.end) - offset(pixels.begin));
}

}  // namespace skerry::kernels

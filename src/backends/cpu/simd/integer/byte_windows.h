#pragma once

// Depthwise convolution with a dot-product instruction.
//
// That instruction sums four neighbouring bytes, but in a channels-last image those are different
// channels. So the kernel walks down the image, and shifts each new line into a word that holds the
// last four lines of one channel. One instruction then takes a column of the window. Padding holds
// the zero point, and not 0.

#include "backends/cpu/simd/integer/integers.h"

namespace skerry::cpu::SKERRY_ISA {

/// The state of a few neighbouring outputs, for one vector of channels, as they move down the
/// image.
template <int Taps, int Stride>
class ByteStrip {
 public:
  /// The number of outputs. Their words, weights and sums must all fit in the registers.
  static constexpr int width = Taps == 3 && Stride == 1 && registers > 16 ? 8 : 4;

  ByteStrip(const ByteWindows& windows, Index first, Index channel) : pixel_(windows.pixel_stride) {
    const Index left = first * Stride - windows.across.pad_begin;
    const Index inside_from = min(max(-left, 0), span);
    const Index inside_to = max(min(windows.across.size - left, span), inside_from);
    inside_ = (1U << inside_to) - (1U << inside_from);
    line_ = windows.first_line * Stride - windows.down.pad_begin;
    lines_ = windows.down.size;
    line_bytes_ = windows.across.size * pixel_;
    address_ = reinterpret_cast<std::uintptr_t>(windows.image) + channel + left * pixel_ +
               line_ * line_bytes_;
    padding_ = Bits{} + (static_cast<unsigned>(windows.zero) ^ flip);

    SKERRY_UNROLL
    for (int t = 0; t < words_of_weights; ++t)
      weights_[t] = load(windows.weights.data + t * windows.weights.stride + channel);
    SKERRY_UNROLL
    for (Bits& word : words_) word = padding_ * 0x01010101U;
  }

  /// What the zero point adds to each sum. Call it before `take_line`, while the words hold only
  /// padding.
  Bits offset() const {
    Vec sum{};
    SKERRY_UNROLL
    for (const Vec w : weights_) sum = lane_dot(Vec(words_[0]), w, sum);
    return Bits(sum);
  }

  void take_line() {
    if (line_ >= 0 && line_ < lines_) [[likely]] {
      std::uintptr_t address = address_;
      unsigned inside = inside_;
      hide_from_optimizer(inside);
      SKERRY_UNROLL
      for (int j = 0; j < span; ++j, address += pixel_) {
        hide_from_optimizer(address);
        if ((inside & 1U << j) == 0) [[unlikely]]
          continue;
        const auto* in =
            reinterpret_cast<const Byte*>(address);  // NOLINT(performance-no-int-to-ptr)
        words_[j] = shift_in(words_[j], Bits(to_ints(load_bytes<QuarterBytes>(in))) ^ flip);
      }
    } else {
      SKERRY_UNROLL
      for (Bits& word : words_) word = shift_in(word, padding_);
    }
    ++line_;
    address_ += line_bytes_;
  }

  /// Takes the last `Stride` lines of the windows, and adds them all to `sums`.
  void add_windows(Vec (&sums)[width]) {
    if constexpr (Taps > 4) add_words(Taps, sums);  // Before the first line is shifted out
    SKERRY_UNROLL
    for (int i = 0; i < Stride; ++i) take_line();
    add_words(0, sums);
  }

 private:
  static constexpr int span = (width - 1) * Stride + Taps;
  static constexpr int words_of_weights = Taps > 4 ? 2 * Taps : Taps;
  static constexpr unsigned flip = signed_quads ? 128 : 0;

  void add_words(int first_weight, Vec (&sums)[width]) const {
    SKERRY_UNROLL
    for (int t = 0; t < Taps; ++t) {
      SKERRY_UNROLL
      for (int i = 0; i < width; ++i)
        sums[i] = lane_dot(Vec(words_[i * Stride + t]), weights_[first_weight + t], sums[i]);
    }
  }

  Bits words_[span];
  Vec weights_[words_of_weights];
  Bits padding_;
  unsigned inside_;  // Bit j: pixel j is not padding
  std::uintptr_t address_;
  Index pixel_;
  Index line_bytes_;
  Index line_;
  Index lines_;
};

template <int Taps, int Stride, bool ToBytes>
[[gnu::noinline, gnu::flatten]] void byte_windows(const ByteWindows& windows,
                                                  const Rescaling& rescaling, ByteRange range,
                                                  OutputBytes out) {
  constexpr int width = ByteStrip<Taps, Stride>::width;
  constexpr Index element = ToBytes ? 1 : sizeof(float);
  const ByteRounder rounded(range);
  const bool scales = ToBytes || rescaling.scale != nullptr;
  const bool shifts = rescaling.shift != nullptr;
  const Index outputs = windows.across.out;
  for (Index first = 0; first < outputs; first += width) {
    for (Index next = 0; next < windows.channels; next += lanes) {
      const Index c = min(next, windows.channels - lanes);  // The last vector overlaps
      ByteStrip<Taps, Stride> strip(windows, first, c);
      const Rescaler column(rescaling, c, c + lanes);
      const Vec start = Vec(column.start - strip.offset());
      for (int i = Stride; i < Taps; ++i) strip.take_line();

      for (Index line = 0, lines = windows.lines; line < lines; ++line) {
        Vec sums[width];
        const auto each = [&](auto f) {
          SKERRY_UNROLL
          for (Vec& sum : sums) sum = f(sum);
        };
        each([=](Vec) { return start; });
        strip.add_windows(sums);
        if (scales) each([&](Vec sum) { return column.scaled<false>(IntVec(sum)); });
        if (shifts) each([&](Vec sum) { return sum + column.shift; });

        Byte* y = out.data + (line * outputs + first) * out.stride + c * element;
        Bytes four{};
        SKERRY_UNROLL
        for (int i = 0; i < width; ++i, y += out.stride) {
          if (i > 0 && i >= outputs - first) break;
          hide_from_optimizer(y);
          if constexpr (ToBytes) {
            if (i % 4 == 0) four = rounded(sums[i], sums[i | 1], sums[i | 2], sums[i | 3]);
            store_bytes(y, piece_of<QuarterBytes>(four, i % 4));
          } else {
            store_bytes(y, Bytes(sums[i]));
          }
        }
      }
    }
  }
}

inline void depthwise_quads(const ByteWindows& windows, const Rescaling& rescaling,
                            const ByteRange* range, OutputBytes out) {
  for_constants<4>([&]<int I>(Constant<I>) {
    constexpr int taps = 3 + I / 2 * 2;
    constexpr int stride = 1 + I % 2;
    if (windows.across.kernel != taps || windows.across.stride != stride) return;
    if (range != nullptr) return byte_windows<taps, stride, true>(windows, rescaling, *range, out);
    byte_windows<taps, stride, false>(windows, rescaling, {}, out);
  });
}

}  // namespace skerry::cpu::SKERRY_ISA

#pragma once

// What the tests of kernels share: seeded choices, and memory that shows a stray access.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <random>

#include "core/base/geometry/window.h"
#include "core/base/shape.h"
#include "core/platform/cpu.h"

namespace skerry::cpu {

inline constexpr double epsilon = std::numeric_limits<float>::epsilon();
inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// The error of a float32 sum whose terms' magnitudes add up to `magnitude`. Roundings are as good
/// as independent, so they grow with the root of their number; a lost term is far larger.
inline double sum_error(Index terms, double magnitude) {
  return (2 + std::sqrt(static_cast<double>(terms))) * epsilon * magnitude;
}

/// Whether `actual` is within `tolerance`, or the same NaN or infinity.
inline bool agrees(float actual, double expected, double tolerance) {
  const auto rounded = static_cast<float>(expected);
  if (std::isnan(rounded)) return std::isnan(actual);
  return std::isinf(rounded) ? actual == rounded : std::abs(actual - expected) <= tolerance;
}

/// Rows of floats that end at a page which cannot be touched. The floats before and between them
/// are a NaN, which spoils a result if it is read, and fails the test if it is overwritten.
class Guarded {
 public:
  Guarded(Index rows, Index columns, Index gap = 0)
      : rows(rows), columns(columns), stride(columns + gap) {
    const Index page = sysconf(_SC_PAGESIZE) / Index{sizeof(float)};
    const Index size = rows * stride - gap;
    const Index room = round_up(size + 64, page);
    bytes_ = (room + page) * sizeof(float);
    base_ = static_cast<float*>(
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(base_ != MAP_FAILED && mprotect(base_ + room, page * sizeof(float), PROT_NONE) == 0,
            "cannot map memory");
    data = base_ + room - size;
    std::fill_n(data - 64, size + 64, std::bit_cast<float>(canary));
  }

  ~Guarded() {
    Index damaged = 0;
    const auto check = [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) damaged += std::bit_cast<unsigned>(data[i]) != canary;
    };
    check(-64, 0);
    for (Index r = 1; r < rows; ++r) check((r - 1) * stride + columns, r * stride);
    EXPECT_EQ(damaged, 0) << "floats outside the operand were written";
    munmap(base_, bytes_);
  }

  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  float& at(Index row, Index column) const { return data[row * stride + column]; }
  Rows in() const { return {data, stride}; }
  OutputRows out() const { return {data, stride}; }
  std::byte* bytes() const { return reinterpret_cast<std::byte*>(data); }

  /// The elements, row after row.
  std::vector<float> dense() const {
    std::vector<float> values;
    for (Index r = 0; r < rows; ++r) values.insert(values.end(), &at(r, 0), &at(r, 0) + columns);
    return values;
  }

  const Index rows;
  const Index columns;
  const Index stride;
  float* data;

 private:
  static constexpr unsigned canary = 0x7fc0beef;
  float* base_;
  std::size_t bytes_;
};

inline std::string text_of(const Window& window) {
  std::string text;
  for (const WindowAxis& s : window) {
    text += format(" [size {}, kernel {}, stride {}, dilation {}, pads {} and {}]", s.size,
                   s.kernel, s.stride, s.dilation, s.pad_begin, s.pad_end);
  }
  return text;
}

/// A test that is repeated on each instruction set of this CPU, with the same choices.
class KernelTest : public testing::TestWithParam<Isa> {
 public:
  static std::string name(const testing::TestParamInfo<Isa>& info) {
    return std::string(name_of(info.param));
  }

 protected:
  Index between(Index least, Index most) {
    return least + static_cast<Index>(engine_() % static_cast<unsigned>(most - least + 1));
  }
  bool one_in(Index count) { return between(1, count) == 1; }
  Index among(std::initializer_list<Index> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }
  float real(float limit) { return static_cast<float>(engine_() * 0x1p-30 - 1) * limit; }

  /// Fills `x` from [-limit, limit], with one NaN if `spoiled`.
  void fill(const Guarded& x, float limit = 1, bool spoiled = false) {
    for (Index r = 0; r < x.rows; ++r) {
      for (Index c = 0; c < x.columns; ++c) x.at(r, c) = real(limit);
    }
    if (spoiled) x.at(between(0, x.rows - 1), between(0, x.columns - 1)) = not_a_number;
  }

  /// `s` with a size of up to `largest`, and any padding.
  WindowAxis placed(WindowAxis s, Index largest) {
    s.pad_begin = among({0, 0, 1, reach(s) / 2, reach(s)});
    s.pad_end = among({0, s.pad_begin, s.pad_begin, 2});
    s.size = std::max(between(1, largest), reach(s) - s.pad_begin - s.pad_end);
    s.out = (s.size + s.pad_begin + s.pad_end - reach(s)) / s.stride + 1;
    return s;
  }

  Window window(Index largest) {
    const auto any = [&] {
      return WindowAxis{.kernel = among({1, 2, 3, 3, 5, 7}),
                        .stride = among({1, 1, 2, 3}),
                        .dilation = among({1, 1, 1, 2, 3})};
    };
    const WindowAxis down = any();
    return {placed(down, largest), placed(one_in(2) ? down : any(), largest)};
  }

  /// One of those that follow a layer. None has a slope above 1.5.
  Activation activation() {
    using enum Activation::Kind;
    const Activation all[] = {{},     {clamp, 0, 0.75F},           {leaky_relu, 0.1F}, {silu, 1.0F},
                              {gelu}, {hard_swish, 1.0F / 6, 0.5F}};
    return all[one_in(3) ? 0 : between(1, 5)];
  }

  /// The error of `activation()`'s result, whose argument `x` has that `error`.
  static double activated_error(double x, double error) {
    return 1.5 * error + 8 * epsilon * std::abs(x);
  }

  const KernelSet& kernels = kernel_set(GetParam());

 private:
  std::minstd_rand engine_;
};

}  // namespace skerry::cpu

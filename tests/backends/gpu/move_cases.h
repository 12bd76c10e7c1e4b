#pragma once

// What the tests of kernels that move, pool or sample elements share.

#include <gmock/gmock.h>

#include <cmath>

#include "backends/gpu/twin_case.h"

namespace skerry::gpu {

/// For `TwinCase::agrees`: no element may differ.
inline constexpr double exactly = 1000;

/// One type of each width.
inline constexpr DType every_width[] = {DType::f32, DType::u8, DType::i16, DType::i64};

inline Var whole_numbers(TwinCase& c, const Shape& shape, DType dtype, double least = 0,
                         double most = 100, const Ints& open_axes = {}) {
  return c.input(c.sample(shape, dtype, least, most), open_axes);
}

inline Var listed_input(TwinCase& c, const Shape& shape, const Ints& values) {
  return c.input(Tensor::of(shape, values));
}

/// Floats with one NaN and both infinities among them.
inline Var spoiled_input(TwinCase& c, const Shape& shape) {
  Tensor x = c.sample(shape);
  for (const float value : {NAN, INFINITY, -INFINITY})
    x.values<float>()[c.between(0, x.size() - 1)] = value;
  return c.input(x);
}

/// Expects an error with `text` from the CPU, and from a kernel on the GPU.
inline void expect_fault(const TwinCase& c, Var y, const std::string& text) {
  const auto with_text = testing::ThrowsMessage<Error>(testing::HasSubstr(text));
  EXPECT_THAT([&] { Engine(c.model({y}), {.threads = 1}).run(c.inputs()); }, with_text);
  const auto gpu = test_backend();
  const Engine engine(c.model({y}), {.threads = 1, .device = gpu});
  EXPECT_THAT([&] { engine.run(c.inputs()); }, with_text);
}

}  // namespace skerry::gpu

#include <gmock/gmock.h>

#include <cmath>

#include "backends/gpu/twin_case.h"
#include "core/base/convert.h"
#include "core/ops/lowered/max_pool_gradient.h"
#include "core/ops/lowered/training.h"

namespace skerry::gpu {
namespace {

constexpr double same_bits_only = INFINITY;

Attributes random_pool(TwinCase& c, int axes) {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads(2 * axes);
  for (int axis = 0; axis < axes; ++axis) {
    kernel.push_back(c.between(1, 5));
    strides.push_back(c.between(1, 3));
    dilations.push_back(c.between(1, 2));
    for (const int end : {0, axes}) pads[axis + end] = c.between(0, kernel[axis] / 2);
  }
  return {{"kernel_shape", kernel},
          {"strides", strides},
          {"dilations", dilations},
          {"pads", pads},
          {"ceil_mode", c.between(0, 1)}};
}

TEST(GpuPoolGradient, GoesToTheFirstMaximumOfEachWindow) {
  for (unsigned seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const int axes = seed == 4 ? 1 : 2;
    Shape shape = {c.between(1, 3), seed % 2 == 0 ? 8 : c.between(1, 7)};
    for (int axis = 0; axis < axes; ++axis) shape.push_back(c.between(9, 14));
    // Few values make many ties.
    Tensor image = converted(c.sample(shape, DType::i32, -3, 3), DType::f32);
    for (const float special : {NAN, INFINITY, -INFINITY})
      image.values<float>()[c.between(0, image.size() - 1)] = special;
    const Attributes pool =
        seed < 8 ? random_pool(c, axes) : Attributes{{"kernel_shape", Ints{8, 8}}};
    Shape pooled = to_shape(ops::WindowAttributes(pool).output(
        to_dims({shape.begin() + 2, shape.end()}), to_dims(pool.ints("kernel_shape"))));
    pooled.insert(pooled.begin(), {shape[0], shape[1]});

    const Ints open = seed == 1 ? Ints{0} : Ints{};
    const Var x = c.input(image, open);
    const Var y = call(Op::MaxPool, {x}, pool);
    Vars outputs = {ops::emit(ops::MaxPoolGradient{pool}, {c.input(pooled, open), x})};
    if (seed % 3 > 0) outputs.push_back(seed % 3 == 1 ? y : call(Op::Relu, {y}));
    EXPECT_THAT(c.agrees(outputs, same_bits_only), testing::Contains("maxima"));
  }
}

TEST(GpuDropout, HasTheBitsOfTheCpu) {
  for (const Index count : {0, 3, 1000, 4099}) {
    TwinCase c;
    const ops::DropoutMask mask = {count == 3 ? 0.0F : 0.3F, 0x8123'4567'89ab'cdefU + count};
    const Var seed = c.input(Tensor::of({}, Ints{-0x7654'3210'0123'4567 + count}));
    c.agrees({ops::emit(mask, {c.builder.ints({count}), seed})}, same_bits_only);
  }
}

TEST(GpuLosses, WeighIgnoreAndReduce) {
  for (unsigned seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(seed);
    TwinCase c(seed);
    const Index classes = c.between(2, 9);
    Shape shape = {seed == 6 ? 0 : c.between(1, 40)};
    if (seed >= 3) shape.push_back(c.between(300, 400));
    Tensor labels = c.sample(shape, seed % 4 == 1 ? DType::i32 : DType::i64, 0, classes - 1);
    Attributes attributes = {{"reduction", std::array{"mean", "sum", "none"}[seed % 3]}};
    if (seed % 4 == 0) {
      attributes.set({"ignore_index", -100});
      if (labels.size() > 1) labels.values<Index>()[1] = -100;
    }
    shape.insert(shape.begin() + 1, classes);
    Vars inputs = {c.input(c.sample(shape, DType::f32, -5, 0), {0}), c.input(labels, {0})};
    if (seed % 2 == 1) inputs.push_back(c.input(c.sample({classes}, DType::f32, 0.5, 2)));
    c.agrees({call(Op::NegativeLogLikelihoodLoss, inputs, attributes)});
  }
}

TEST(GpuLosses, CrossEntropyGivesItsGradientAndItsCount) {
  for (const Shape& shape : {Shape{1, 1}, {64, 10}, {5, 70}, {300, 3}, {9, 1001}}) {
    SCOPED_TRACE(shape[1]);
    TwinCase c;
    // Whole numbers make ties for the maximum.
    Tensor logits = converted(c.sample(shape, DType::i32, 90, 99), DType::f32);
    Tensor labels = c.sample({shape[0]}, DType::i64, 0, static_cast<double>(shape[1] - 1));
    for (Index row = 0; row < shape[0]; row += 2)
      logits.values<float>()[row * shape[1] + labels.values<Index>()[row]] = 99;
    if (shape[1] == 3) labels = converted(labels, DType::i32);
    c.agrees(ops::emit(ops::CrossEntropy{}, {c.input(logits), c.input(labels)}, {}, 3));
  }
}

TEST(GpuLosses, CrossEntropyKeepsANaN) {
  for (const Index column : {0, 7}) {
    TwinCase c;
    Tensor logits = c.sample({64, 10});
    logits.values<float>()[30 + column] = NAN;
    const Var labels = c.input(Tensor::of({64}, Ints(64, 2)));
    c.agrees({ops::emit(ops::CrossEntropy{}, {c.input(logits), labels}, {}, 3)[0]});
  }
}

TEST(GpuLosses, ALabelOutOfRangeIsAnError) {
  for (const bool is_fused : {false, true}) {
    for (const Index label : {Index{-1}, Index{10}, Index{1} << 32}) {
      TwinCase c;
      Ints labels(64, 2);
      labels[40] = label;
      const Vars inputs = {c.input({64, 10}), c.input(Tensor::of({64}, labels))};
      const Var loss = is_fused ? ops::emit(ops::CrossEntropy{}, inputs, {}, 3)[0]
                                : call(Op::NegativeLogLikelihoodLoss, inputs);
      const Engine engine(c.model({loss}), {.threads = 1, .device = test_backend()});
      EXPECT_THAT([&] { engine.run(c.inputs()); },
                  testing::ThrowsMessage<Error>(testing::HasSubstr(
                      format("the label {} is out of range for 10 classes", label))));
    }
  }
}

}  // namespace
}  // namespace skerry::gpu

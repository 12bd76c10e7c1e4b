#include "backends/gpu/twin_case.h"

#include <cmath>
#include <cstring>

#include "backends/gpu/compile_only.h"
#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/platform/process/process.h"

namespace skerry::gpu {
namespace {

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.byte_size() == 0 || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

std::unique_ptr<Driver> open_test_driver() {
  const std::string name = environment("SKERRY_TEST_BACKEND");
  if (name.starts_with("sm_")) return make_compile_only_driver(name);
  const Candidate best = (name == "cuda" ? cuda_candidates() : vulkan_candidates())[0];
  require(best.objection.empty(), "{}", best.objection);
  return best.open();
}

}  // namespace

Device& test_device() {
  static Device* const device = [] {
    auto* opened = new Device(open_test_driver());
    opened->checks_bounds = environment("SKERRY_TEST_BOUNDS") != "0";
    return opened;
  }();
  return *device;
}

std::shared_ptr<const Backend> test_backend(Precision precision) {
  return std::make_shared<GpuBackend>(test_device(), precision);
}

Index TwinCase::between(Index least, Index most) {
  return std::uniform_int_distribution<Index>(least, most)(random_);
}

Tensor TwinCase::sample(const Shape& shape, DType dtype, double least, double most) {
  std::uniform_real_distribution<double> uniform(least, most);
  std::vector<double> values(element_count(shape));
  for (double& value : values)
    value = is_float(dtype) ? uniform(random_) : std::round(uniform(random_));
  return converted(Tensor::of(shape, values), dtype);
}

Var TwinCase::input(Tensor elements, const Ints& open_axes) {
  Dims dims = to_dims(elements.shape());
  for (const Index axis : open_axes) dims[axis] = Dim::fresh_symbol();
  const Var x = builder.input(format("x{}", inputs_.size()), {elements.dtype(), dims});
  inputs_.push_back(std::move(elements));
  return x;
}

Model TwinCase::model(const Vars& outputs) const {
  Graph graph = graph_;
  for (const Var output : outputs) graph.outputs.push_back(output.id);
  return bare_model(std::move(graph), "the case");
}

Strings TwinCase::agrees(const Vars& outputs, double decibels, Precision precision) {
  const Tensors expected = Engine(model(outputs), {.threads = 1, .optimize = false}).run(inputs_);
  const Engine engine(model(outputs), {.threads = 1, .device = test_backend(precision)});
  const Tensors actual = engine.run(inputs_);
  const Tensors again = engine.run(inputs_);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(agree(actual[i], expected[i], decibels)) << "output " << i;
    EXPECT_TRUE(same_bits(actual[i], again[i])) << "a replay changes output " << i;
  }
  Strings kernels;
  for (const StepProfile& step : engine.profile(inputs_).steps) {
    if (step.op == "Upload" || step.op == "Download" || step.op == "Copy") continue;
    EXPECT_NE(step.device, "") << step.op << " falls back to the CPU";
    kernels.push_back(step.kernel);
  }
  return kernels;
}

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double decibels) {
  auto failure = testing::AssertionFailure();
  if (type_text(actual) != type_text(expected))
    return failure << "it is " << type_text(actual) << ", not " << type_text(expected);
  if (same_bits(actual, expected)) return testing::AssertionSuccess();
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> wanted = to_doubles(expected);
  double signal = 0;
  double noise = 0;
  std::size_t worst = 0;
  double worst_error = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(got[i]) && std::isnan(wanted[i])) continue;
    const double error = got[i] == wanted[i] ? 0 : std::abs(got[i] - wanted[i]);
    if (!std::isfinite(error))
      return failure << "element " << i << " is " << got[i] << ", not " << wanted[i];
    if (std::isfinite(wanted[i])) signal += wanted[i] * wanted[i];
    noise += error * error;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  if (is_float(expected.dtype()) && noise <= signal * std::pow(10, -decibels / 10))
    return testing::AssertionSuccess();
  return failure << type_text(actual) << " agrees to " << 10 * std::log10(signal / noise)
                 << " dB; element " << worst << " is " << got[worst] << ", not " << wanted[worst];
}

}  // namespace skerry::gpu

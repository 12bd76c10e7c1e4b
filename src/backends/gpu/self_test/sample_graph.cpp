#include "backends/gpu/self_test/sample_graph.h"

#include <cmath>
#include <cstring>

#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/runtime/engine.h"

namespace skerry::gpu {

Index SampleGraph::between(Index least, Index most) {
  return std::uniform_int_distribution<Index>(least, most)(random_);
}

Tensor SampleGraph::sample(const Shape& shape, DType dtype, double least, double most) {
  std::uniform_real_distribution<double> uniform(least, most);
  std::vector<double> values(element_count(shape));
  for (double& value : values)
    value = is_float(dtype) ? uniform(random_) : std::round(uniform(random_));
  return converted(Tensor::of(shape, values), dtype);
}

Var SampleGraph::input(Tensor elements, const Ints& open_axes) {
  Dims dims = to_dims(elements.shape());
  for (const Index axis : open_axes) dims[axis] = Dim::fresh_symbol();
  const Var x = builder.input(format("x{}", inputs_.size()), {elements.dtype(), dims});
  inputs_.push_back(std::move(elements));
  return x;
}

Model SampleGraph::model(const Vars& outputs) const {
  Graph graph = graph_;
  for (const Var output : outputs) graph.outputs.push_back(output.id);
  return bare_model(std::move(graph), "a sample graph");
}

Tensors SampleGraph::reference(const Vars& outputs) const {
  return Engine(model(outputs), {.threads = 1, .optimize = optimizes_reference}).run(inputs_);
}

bool same_bits(const Tensor& a, const Tensor& b) {
  return a.byte_size() == 0 || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0;
}

std::string disagreement(const Tensor& actual, const Tensor& expected, double decibels) {
  if (type_text(actual) != type_text(expected))
    return format("it is {}, not {}", type_text(actual), type_text(expected));
  if (same_bits(actual, expected)) return "";
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> wanted = to_doubles(expected);
  const auto element = [&](std::size_t i) {
    return format("element {} of {} is {:.9g}, not {:.9g}", i, type_text(actual), got[i],
                  wanted[i]);
  };
  double signal = 0;
  double noise = 0;
  std::size_t worst = 0;
  double worst_error = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(got[i]) && std::isnan(wanted[i])) continue;
    const double error = got[i] == wanted[i] ? 0 : std::abs(got[i] - wanted[i]);
    if (!std::isfinite(error)) return element(i);
    if (std::isfinite(wanted[i])) signal += wanted[i] * wanted[i];
    noise += error * error;
    if (error > worst_error) std::tie(worst, worst_error) = std::pair(i, error);
  }
  if (!is_float(expected.dtype())) return element(worst);
  if (noise <= signal * std::pow(10, -decibels / 10)) return "";
  return format("{:.1f} dB where {} are due; {}", 10 * std::log10(signal / noise), decibels,
                element(worst));
}

}  // namespace skerry::gpu

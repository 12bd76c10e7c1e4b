#include "backends/cpu/recurrent/gate_function.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/base/text.h"

namespace skerry::cpu {
namespace {

using enum Activation::Kind;

struct Entry {
  std::string_view name;
  int parameters;
  Activation defaults;
  GateFunction::Plain plain = nullptr;
};

constexpr auto entries = std::to_array<Entry>({
    {"relu", 0, {clamp, 0, std::numeric_limits<float>::infinity()}},
    {"tanh", 0, {Activation::Kind::tanh}},
    {"sigmoid", 0, {sigmoid}},
    {"leakyrelu", 1, {leaky_relu, 0.01F}},
    {"hardsigmoid", 2, {hard_sigmoid, 0.2F, 0.5F}},
    {"affine", 2, {none, 1, 0}, [](double x, double a, double b) { return a * x + b; }},
    {"thresholdedrelu", 1, {none, 1}, [](double x, double a, double) { return x <= a ? 0 : x; }},
    {"scaledtanh",
     2,
     {none, 1, 1},
     [](double x, double a, double b) { return a * std::tanh(b * x); }},
    {"elu", 1, {none, 1}, [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }},
    {"softsign", 0, {}, [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"softplus",
     0,
     {},
     [](double x, double, double) {
       return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
     }},
});

void take(std::span<const float>& list, float& parameter) {
  if (list.empty()) return;
  parameter = list.front();
  list = list.subspan(1);
}

}  // namespace

GateFunction::GateFunction(std::string_view name, std::span<const float>& alphas,
                           std::span<const float>& betas) {
  const auto* entry = std::ranges::find(entries, lowercase(name), &Entry::name);
  require(entry != entries.end(), "the activation '{}' is not one that ONNX defines", name);
  activation_ = entry->defaults;
  plain_ = entry->plain;
  if (entry->parameters > 0) take(alphas, activation_.alpha);
  if (entry->parameters > 1) take(betas, activation_.beta);
}

double GateFunction::at(double x) const {
  return plain_ != nullptr ? plain_(x, activation_.alpha, activation_.beta)
                           : skerry::apply(activation_, x);
}

}  // namespace skerry::cpu

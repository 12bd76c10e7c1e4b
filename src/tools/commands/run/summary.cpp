#include "tools/commands/run/summary.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/convert.h"

namespace skerry {
namespace {

/// About a line of them.
constexpr Index shown_values = 8;

std::string element_text(const Tensor& tensor, Index i) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return format("\"{}\"", tensor.values<std::string_view>()[i]);
  if (dtype == DType::u64) return std::to_string(tensor.values<std::uint64_t>()[i]);
  const Tensor element = Tensor::view(dtype, {}, tensor.bytes() + i * size_of(dtype));
  if (is_float(dtype)) return format("{:.6g}", to_doubles(element)[0]);
  const Index value = to_ints(element)[0];
  return dtype == DType::boolean ? format("{}", value != 0) : std::to_string(value);
}

}  // namespace

void Summarizer::add(const Tensor& part, bool by_sample) {
  if (!part.has_value()) return;
  dtype_ = part.dtype();
  shape_.add(part.shape(), by_sample);
  add_elements(part);
}

void Summarizer::add_elements(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::sequence) {
    for (const Tensor& item : tensor.values<Tensor>()) add_elements(item);
    return;
  }
  for (Index i = 0; i < std::min(tensor.size(), shown_values - summary_.count); ++i) {
    summary_.first_values.push_back(element_text(tensor, i));
  }
  summary_.count += tensor.size();
  if (dtype == DType::string) return;
  std::array<double, 1024> numbers;
  for (Index first = 0; first < tensor.size(); first += std::ssize(numbers)) {
    const Index count = std::min(std::ssize(numbers), tensor.size() - first);
    convert(dtype, tensor.bytes() + first * size_of(dtype), DType::f64, numbers.data(), count);
    for (const double x : std::span(numbers).first(count)) add_number(x);
  }
}

void Summarizer::add_number(double x) {
  if (std::isnan(x)) {
    ++summary_.nans;
    return;
  }
  auto& statistics = summary_.statistics;
  if (!statistics) statistics = {x, x};
  statistics->min = std::min(statistics->min, x);
  statistics->max = std::max(statistics->max, x);
  sum_ += x;
  ++numbers_;
}

OutputSummary Summarizer::summary(const ValueInfo& declared) const {
  OutputSummary summary = summary_;
  summary.value =
      dtype_ == DType::sequence ? declared : value_info(declared.name, dtype_, shape_.shape());
  if (summary.statistics) summary.statistics->mean = sum_ / static_cast<double>(numbers_);
  return summary;
}

}  // namespace skerry

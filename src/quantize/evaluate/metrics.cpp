#include "quantize/evaluate/metrics.h"

#include <algorithm>
#include <cmath>

#include "core/base/split_mix.h"

namespace skerry::quantization {
namespace {

/// Added to the divergence's denominator. Quantized probabilities lose their smallest values, which
/// changes no decision.
constexpr double probability_floor = 0.02;

constexpr auto at(Metric metric) { return static_cast<std::size_t>(metric); }

float random_sign(std::uint64_t seed, Index i) { return (split_mix(seed, i) & 1) != 0 ? 1 : -1; }

}  // namespace

void ErrorSums::add(const ErrorSums& other) {
  divergence.add(other.divergence);
  channels.resize(other.channels.size());
  for (std::size_t c = 0; c < channels.size(); ++c) {
    channels[c].plain.add(other.channels[c].plain);
    channels[c].relative.add(other.channels[c].relative);
    channels[c].confident.add(other.channels[c].confident);
  }
  is_lost = is_lost || other.is_lost;
}

double OutputMetrics::Channel::weight(double x) const {
  // Far from the centre, the error is taken relative to the value. So it is near 0 in a channel of
  // positive values.
  const double usual = std::max(variance, (x - centre) * (x - centre) / 9);
  return 1 / (is_positive ? std::min(usual, std::max(x * x, variance / 100)) : usual);
}

Index OutputMetrics::stride_in(const Tensor& tensor) const {
  if (axis_ < 0) return tensor.size();
  if (axis_ >= tensor.rank() || tensor.shape()[axis_] != std::ssize(channels_)) return 0;
  return element_count(tensor.shape(), axis_ + 1, tensor.rank());
}

bool OutputMetrics::is_number(Index channel) const {
  return !has_numbers_ || !channels_[channel].holds_scores;
}

double OutputMetrics::limit(Metric metric) const {
  switch (metric) {
    // For a classifier the divergence decides. These limits only catch an output that was mistaken
    // for one.
    case Metric::variation: return classes_ == Classes::none ? 0.01 : 0.1;
    case Metric::channels: return classes_ == Classes::none ? 0.05 : 0.1;
    case Metric::worst_channel: return 0.4;
    case Metric::divergence: return 0.02;
    case Metric::scores: break;
  }
  return 0.05 * 0.05;
}

double OutputMetrics::margin(Metric metric) const {
  // Plain numbers often feed another model, such as a decoder, and its tolerance is unknown.
  const bool is_plain =
      classes_ == Classes::none && std::ranges::none_of(channels_, &Channel::holds_scores);
  return is_plain && metric == Metric::variation ? 1.0 / 25 : 1.0 / 4;
}

ErrorSums OutputMetrics::compare(const Tensor& expected, const Tensor& actual) const {
  ErrorSums sums{.is_lost = actual.shape() != expected.shape()};
  sums.channels.resize(channels_.size());
  if (sums.is_lost || expected.size() == 0) return sums;
  const auto x = expected.values<float>();
  const auto y = actual.values<float>();
  // If the channels differ from the examples', the whole tensor counts as the first channel.
  const Index stride = stride_in(expected);
  for_elements(expected.size(), stride > 0 ? std::ssize(channels_) : 1,
               stride > 0 ? stride : expected.size(), [&](Index i, Index c) {
                 if (!std::isfinite(x[i])) return;
                 const double error = static_cast<double>(y[i]) - x[i];
                 sums.channels[c].plain.add({error * error, 1});
                 if (channels_[c].variance > 0)
                   sums.channels[c].relative.add({error * error * channels_[c].weight(x[i]), 1});
                 if (channels_[c].holds_scores && std::max(x[i], y[i]) >= confident_score)
                   sums.channels[c].confident.add({error * error, 1});
               });
  for (const auto& channel : sums.channels) sums.is_lost |= !std::isfinite(channel.plain.sum);
  if (stride > 0 && classes_ != Classes::none) compare_classes(expected, actual, sums);
  return sums;
}

/// Adds the triangular discrimination. For small errors it equals the Kullback-Leibler divergence,
/// but it is bounded, so that one odd sample does not decide.
void OutputMetrics::compare_classes(const Tensor& expected, const Tensor& actual,
                                    ErrorSums& sums) const {
  const bool are_logits = classes_ == Classes::logits;
  const double floor = are_logits ? 0 : probability_floor;
  const Index stride = stride_in(expected);
  Floats p(channels_.size());
  Floats q(channels_.size());
  for_rows(expected.size(), std::ssize(p), stride, [&](Index first) {
    read_row(&expected.values<float>()[first], stride, sharpness_, p);
    read_row(&actual.values<float>()[first], stride, sharpness_, q);
    double sum = 0;
    for (std::size_t c = 0; c < p.size(); ++c) {
      const double error = q[c] - p[c];
      sum += error * error / (std::abs(p[c]) + std::abs(q[c]) + floor);
    }
    if (std::isfinite(sum)) sums.divergence.add({sum, 1});
  });
}

std::array<double, metric_count> OutputMetrics::normalized_errors(const ErrorSums& sums) const {
  std::array<double, metric_count> means{};
  if (sums.is_lost) {
    means[at(Metric::variation)] = HUGE_VAL;
    return means;
  }
  Mean numbers;
  std::vector<Mean> parts(confident_.size());
  for (Index c = 0; c < std::ssize(sums.channels); ++c) {
    const Channel& channel = channels_[c];
    parts[channel.part].add(sums.channels[c].confident);
    if (!is_number(c)) continue;
    numbers.add(sums.channels[c].plain);
    const double relative = sums.channels[c].relative.value();
    means[at(Metric::channels)] += std::min(relative, 1.0) / std::ssize(channels_);
    double& worst = means[at(Metric::worst_channel)];
    if (channel.is_dense && std::ssize(channels_) <= few_channels)
      worst = std::max(worst, relative);
  }
  means[at(Metric::variation)] = variance_ > 0     ? numbers.value() / variance_
                                 : numbers.sum > 0 ? 1
                                                   : 0;
  means[at(Metric::divergence)] = sums.divergence.value();
  means[at(Metric::scores)] = std::ranges::max(parts, {}, &Mean::value).value();
  for (std::size_t m = 0; m < means.size(); ++m) means[m] /= limit(static_cast<Metric>(m));
  return means;
}

Tensor OutputMetrics::direction(const Tensor& expected, std::uint64_t seed) const {
  Tensor direction = Tensor::zeros(DType::f32, expected.shape());
  const Index stride = stride_in(expected);
  if (stride == 0) return direction;
  const auto x = expected.values<float>();
  const auto v = direction.values<float>();
  const auto size = static_cast<double>(expected.size());
  const auto numbers = std::ranges::count(channels_, !has_numbers_, &Channel::holds_scores);
  const double plain = size * numbers / std::ssize(channels_) * limit(Metric::variation);
  for_elements(expected.size(), std::ssize(channels_), stride, [&](Index i, Index c) {
    double weight = 0;
    if (is_number(c) && variance_ > 0) weight += 1 / (variance_ * plain);
    if (is_number(c) && channels_[c].variance > 0)
      weight += channels_[c].weight(x[i]) / (size * limit(Metric::channels));
    if (channels_[c].holds_scores && x[i] >= confident_score)
      weight += 1 / (std::max(confident_[channels_[c].part], 0.1) * limit(Metric::scores));
    if (std::isfinite(x[i])) v[i] = static_cast<float>(std::sqrt(weight)) * random_sign(seed, i);
  });
  if (classes_ == Classes::none) return direction;

  const bool are_logits = classes_ == Classes::logits;
  const auto scale =
      static_cast<float>(std::sqrt(std::ssize(channels_) / (2 * size * limit(Metric::divergence))));
  Floats p(channels_.size());
  for_rows(expected.size(), std::ssize(p), stride, [&](Index first) {
    read_row(&x[first], stride, sharpness_, p);
    float shared = 0;
    for (Index c = 0; c < std::ssize(p); ++c) {
      const float root =
          are_logits ? sharpness_ * std::sqrt(p[c]) : 1 / std::sqrt(p[c] + probability_floor / 2);
      const float term = scale * root * random_sign(~seed, first + c * stride);
      v[first + c * stride] += term;
      shared += term;
    }
    // Remove the part that shifts all logits alike, since that changes no probability.
    for (Index c = 0; are_logits && c < std::ssize(p); ++c) v[first + c * stride] -= p[c] * shared;
  });
  return direction;
}

}  // namespace skerry::quantization

// Infers from the float model's values what an output holds, and how its channels vary.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/base/split_mix.h"
#include "quantize/evaluate/metrics.h"

namespace skerry::quantization {
namespace {

/// A channel's variance means little with fewer values than this.
constexpr double least_rows = 8;

bool sums_to_one(const Tensor& tensor, int axis) {
  const Index stride = element_count(tensor.shape(), axis + 1, tensor.rank());
  Floats row(tensor.shape()[axis]);
  bool all_do = tensor.size() > 0;
  for_rows(tensor.size(), std::ssize(row), stride, [&](Index first) {
    if (!all_do) return;
    read_row(&tensor.values<float>()[first], stride, 0, row);
    all_do = std::ranges::min(row) >= 0 &&
             std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 1e-3;
  });
  return all_do;
}

/// The axis of the channels: the last or the second. It prefers one that sums to 1, then one with
/// the layer's channels, and then the shorter, since pixels, anchors and tokens mostly outnumber
/// channels.
int channel_axis(std::span<const Tensor> examples, Index layer_channels) {
  const Tensor& first = examples[0];
  std::vector<int> axes;
  for (const int axis : {first.rank() - 1, 1}) {
    const auto agrees = [&](const Tensor& other) {
      return other.rank() == first.rank() && other.shape()[axis] == first.shape()[axis];
    };
    if (axis >= 0 && axis < first.rank() && first.shape()[axis] > 1 &&
        std::ranges::all_of(examples, agrees)) {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) return -1;
  return std::ranges::min(axes, {}, [&](int axis) {
    const Index size = first.shape()[axis];
    return std::tuple(!sums_to_one(first, axis), size != layer_channels, size);
  });
}

struct RunningMoments {
  double count = 0;
  double mean = 0;
  double squares = 0;  ///< About the mean
  double confident = 0;
  bool within_unit = true;

  void add(float x) {
    const double step = x - mean;
    mean += step / ++count;
    squares += step * (x - mean);
    confident += x >= confident_score ? 1 : 0;
    within_unit = within_unit && x >= 0 && x <= 1;
  }

  void add(const RunningMoments& other) {
    const double step = other.mean - mean;
    const double share = other.count / std::max(count + other.count, 1.0);
    squares += other.squares + step * step * count * share;
    mean += step * share;
    count += other.count;
  }

  /// 0 if the values are too few to tell, or differ only in their last bits.
  double variance() const {
    return count >= least_rows && squares > 1e-10 * mean * mean * count ? squares / count : 0;
  }
};

}  // namespace

OutputMetrics::OutputMetrics(std::span<const Tensor> examples, const MonitoredTensor& monitored)
    : axis_(channel_axis(examples, monitored.layer_channels)),
      channels_(axis_ < 0 ? 1 : examples[0].shape()[axis_]) {
  detect_classes(examples, monitored.layer_channels);
  for (const Ints& sizes : monitored.joined) {
    if (std::accumulate(sizes.begin(), sizes.end(), Index{0}) != std::ssize(channels_)) continue;
    auto channel = channels_.begin();
    for (std::size_t part = 0; part < sizes.size(); ++part) {
      for (Index i = 0; i < sizes[part]; ++i) channel++->part = part;
    }
  }
  confident_.resize(channels_.back().part + 1);
  fit_channels(examples);
  if (classes_ != Classes::probabilities) fit_robustly(examples);
}

void OutputMetrics::detect_classes(std::span<const Tensor> examples, Index layer_channels) {
  if (axis_ < 0) return;
  if (std::ranges::all_of(examples, [&](const Tensor& x) { return sums_to_one(x, axis_); })) {
    classes_ = Classes::probabilities;
    return;
  }
  if (layer_channels != std::ssize(channels_)) return;

  // Logits single out one class, and not always the same one. Other outputs of a layer do not.
  Floats row(channels_.size());
  RunningMoments best;
  RunningMoments lead;
  std::set<Index> winners;
  for (const Tensor& example : examples) {
    const Index stride = stride_in(example);
    for_rows(example.size(), std::ssize(row), stride, [&](Index first) {
      const float* logits = &example.values<float>()[first];
      read_row(logits, stride, 1, row);
      const auto winner = std::ranges::max_element(row);
      best.add(*winner);
      winners.insert(winner - row.begin());
      read_row(logits, stride, 0, row);
      std::ranges::partial_sort(row, row.begin() + 2, std::greater());
      if (std::isfinite(row[0] - row[1])) lead.add(row[0] - row[1]);
    });
  }
  const bool is_sure = best.mean * best.mean * static_cast<double>(row.size()) >= 1;
  if (!is_sure || (winners.size() == 1 && best.count >= least_rows)) return;
  classes_ = Classes::logits;
  // Soften logits that are always certain. Their divergence would only show whether a sample
  // happens to be a tie.
  constexpr double usual_lead = 4;
  sharpness_ = static_cast<float>(usual_lead / std::max(lead.mean, usual_lead));
}

/// Replaces each channel's mean and variance by robust estimates from quantiles. One odd sample or
/// a long tail would else inflate the variance, until an error that erases all other values looks
/// small.
void OutputMetrics::fit_robustly(std::span<const Tensor> examples) {
  constexpr Index most_rows = 1024;
  Index rows = 0;
  for (const Tensor& example : examples) rows += example.size() / std::ssize(channels_);
  std::vector<Floats> values(channels_.size());
  for (Index row = 0; const Tensor& example : examples) {
    const Index stride = stride_in(example);
    for_rows(example.size(), std::ssize(values), stride, [&](Index first) {
      if (split_mix(0, row++) % divide_up(rows, most_rows) != 0) return;
      for (Index c = 0; c < std::ssize(values); ++c) {
        const float x = example.values<float>()[first + c * stride];
        if (std::isfinite(x)) values[c].push_back(x);
      }
    });
  }
  const auto quantile = [](Floats& numbers, double part) {
    const auto found = numbers.begin() + static_cast<Index>(part * (std::ssize(numbers) - 1));
    std::ranges::nth_element(numbers, found);
    return *found;
  };
  for (std::size_t c = 0; c < values.size(); ++c) {
    Channel& channel = channels_[c];
    if (channel.holds_scores || channel.variance == 0 || std::ssize(values[c]) < 2 * least_rows)
      continue;
    const float median = quantile(values[c], 0.5);
    const auto equal = std::ranges::count(values[c], median);
    if (4 * equal > std::ssize(values[c])) continue;
    channel.is_positive = std::ssize(values) <= few_channels && std::ranges::min(values[c]) > 0;
    for (float& x : values[c]) x = std::abs(x - median);
    // Seven in ten normal values lie within this many standard deviations.
    const double spread = quantile(values[c], 0.7) / 1.04;
    channel.centre = median;
    channel.variance = std::min(channel.variance, spread * spread);
    channel.is_dense = true;
  }
}

void OutputMetrics::fit_channels(std::span<const Tensor> examples) {
  std::vector<RunningMoments> found(channels_.size());
  for (const Tensor& example : examples) {
    const auto x = example.values<float>();
    for_elements(example.size(), std::ssize(found), stride_in(example), [&](Index i, Index c) {
      if (std::isfinite(x[i])) found[c].add(x[i]);
    });
  }
  for (std::size_t c = 0; c < found.size(); ++c) {
    channels_[c].centre = found[c].mean;
    channels_[c].variance = classes_ == Classes::probabilities ? 0 : found[c].variance();
    channels_[c].holds_scores = classes_ == Classes::none && found[c].within_unit;
    has_numbers_ = has_numbers_ || !channels_[c].holds_scores;
    if (channels_[c].holds_scores)
      confident_[channels_[c].part] += found[c].confident / std::ssize(examples);
  }
  RunningMoments numbers;
  for (Index c = 0; c < std::ssize(found); ++c) {
    if (is_number(c)) numbers.add(found[c]);
  }
  variance_ = numbers.variance();
  if (variance_ == 0)
    variance_ = numbers.mean * numbers.mean + numbers.squares / std::max(numbers.count, 1.0);
}

}  // namespace skerry::quantization

#include "quantize/yardstick.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/split_mix.h"

namespace skerry::quantization {
namespace {

/// From here on a score may lead to a decision.
constexpr float confident_score = 0.2F;

/// A channel's variance means little with fewer values than this.
constexpr double least_rows = 8;

/// Among more channels, as of an embedding, some are nearly dead, and no single one counts.
constexpr Index few_channels = 128;

/// A model that gives probabilities rounds the smallest to 0, which changes no decision.
constexpr double probability_floor = 0.02;

constexpr auto at(Measure measure) { return static_cast<std::size_t>(measure); }

/// Calls `visit(element, channel)` for each of `size` elements.
template <class Visit>
void for_elements(Index size, Index channels, Index stride, const Visit& visit) {
  for (Index i = 0; i < size;) {
    for (Index channel = 0; channel < channels; ++channel) {
      for (const Index end = i + stride; i < end; ++i) visit(i, channel);
    }
  }
}

/// Calls `visit(first)` for each row: `channels` elements that lie `stride` apart.
template <class Visit>
void for_rows(Index size, Index channels, Index stride, const Visit& visit) {
  for (Index start = 0; start < size; start += channels * stride) {
    for (Index i = 0; i < stride; ++i) visit(start + i);
  }
}

/// Unless `sharpness` is 0, gives the softmax of the row times that.
void read_row(const float* first, Index stride, float sharpness, Floats& row) {
  for (Index c = 0; c < std::ssize(row); ++c) row[c] = first[c * stride];
  if (sharpness == 0) return;
  const float top = std::ranges::max(row);
  double sum = 0;
  for (float& x : row) sum += x = std::exp(std::max((x - top) * sharpness, -60.0F));
  for (float& x : row) x /= static_cast<float>(sum);
}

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

/// The last axis or the second. Pixels, anchors and tokens are mostly more than the channels.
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

struct Statistics {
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

  void add(const Statistics& other) {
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

float random_sign(std::uint64_t seed, Index i) { return (split_mix(seed, i) & 1) != 0 ? 1 : -1; }

}  // namespace

void Tally::add(const Tally& other) {
  divergence.add(other.divergence);
  squares.resize(other.squares.size());
  relative.resize(other.squares.size());
  confident.resize(other.squares.size());
  for (std::size_t c = 0; c < squares.size(); ++c) {
    squares[c].add(other.squares[c]);
    relative[c].add(other.relative[c]);
    confident[c].add(other.confident[c]);
  }
  is_lost = is_lost || other.is_lost;
}

double Yardstick::Channel::weight(double x) const {
  // Far from the centre an error counts in proportion to the value, as it does near 0 if all are
  // positive.
  const double usual = std::max(variance, (x - centre) * (x - centre) / 9);
  return 1 / (is_positive ? std::min(usual, std::max(x * x, variance / 100)) : usual);
}

Yardstick::Yardstick(std::span<const Tensor> examples, const Watched& watched)
    : axis_(channel_axis(examples, watched.layer_channels)),
      channels_(axis_ < 0 ? 1 : examples[0].shape()[axis_]) {
  study_classes(examples, watched.layer_channels);
  for (const Ints& sizes : watched.joined) {
    if (std::accumulate(sizes.begin(), sizes.end(), Index{0}) != std::ssize(channels_)) continue;
    auto channel = channels_.begin();
    for (std::size_t part = 0; part < sizes.size(); ++part) {
      for (Index i = 0; i < sizes[part]; ++i) channel++->part = part;
    }
  }
  confident_.resize(channels_.back().part + 1);
  study_channels(examples);
  if (classes_ != Classes::probabilities) find_ordinary_values(examples);
}

Index Yardstick::stride_in(const Tensor& tensor) const {
  if (axis_ < 0) return tensor.size();
  if (axis_ >= tensor.rank() || tensor.shape()[axis_] != std::ssize(channels_)) return 0;
  return element_count(tensor.shape(), axis_ + 1, tensor.rank());
}

bool Yardstick::is_number(Index channel) const {
  return !has_numbers_ || !channels_[channel].holds_scores;
}

void Yardstick::study_classes(std::span<const Tensor> examples, Index layer_channels) {
  if (axis_ < 0) return;
  if (std::ranges::all_of(examples, [&](const Tensor& x) { return sums_to_one(x, axis_); })) {
    classes_ = Classes::probabilities;
    return;
  }
  if (layer_channels != std::ssize(channels_)) return;

  // Logits single out a class, and not always the same one. Other sums of a layer do not.
  Floats row(channels_.size());
  Statistics best;
  Statistics lead;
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
  // Logits that are always certain would show nothing but the chance of a tie among the samples.
  constexpr double usual_lead = 4;
  sharpness_ = static_cast<float>(usual_lead / std::max(lead.mean, usual_lead));
}

/// One odd sample, or a long tail, inflates a variance until errors that erase all other values
/// look small. Quantiles take no notice of them.
void Yardstick::find_ordinary_values(std::span<const Tensor> examples) {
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

void Yardstick::study_channels(std::span<const Tensor> examples) {
  std::vector<Statistics> found(channels_.size());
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
  Statistics numbers;
  for (Index c = 0; c < std::ssize(found); ++c) {
    if (is_number(c)) numbers.add(found[c]);
  }
  variance_ = numbers.variance();
  if (variance_ == 0)
    variance_ = numbers.mean * numbers.mean + numbers.squares / std::max(numbers.count, 1.0);
}

double Yardstick::limit(Measure measure) const {
  switch (measure) {
    // With classes the divergence decides, and these only catch what is no classifier after all.
    case Measure::variation: return classes_ == Classes::none ? 0.01 : 0.1;
    case Measure::channels: return classes_ == Classes::none ? 0.05 : 0.1;
    case Measure::worst_channel: return 0.4;
    case Measure::divergence: return 0.02;
    case Measure::scores: break;
  }
  return 0.05 * 0.05;
}

double Yardstick::margin(Measure measure) const {
  // Plain numbers often feed another model, such as a decoder, and its tolerance is unknown.
  const bool is_plain =
      classes_ == Classes::none && std::ranges::none_of(channels_, &Channel::holds_scores);
  return is_plain && measure == Measure::variation ? 1.0 / 25 : 1.0 / 4;
}

Tally Yardstick::compare(const Tensor& expected, const Tensor& actual) const {
  const std::vector<Mean> none(channels_.size());
  Tally tally{.squares = none,
              .relative = none,
              .confident = none,
              .is_lost = actual.shape() != expected.shape()};
  if (tally.is_lost || expected.size() == 0) return tally;
  const auto x = expected.values<float>();
  const auto y = actual.values<float>();
  // A tensor of other channels than the examples had counts as the first channel alone.
  const Index stride = stride_in(expected);
  for_elements(expected.size(), stride > 0 ? std::ssize(channels_) : 1,
               stride > 0 ? stride : expected.size(), [&](Index i, Index c) {
                 if (!std::isfinite(x[i])) return;
                 const double error = static_cast<double>(y[i]) - x[i];
                 tally.squares[c].add({error * error, 1});
                 if (channels_[c].variance > 0)
                   tally.relative[c].add({error * error * channels_[c].weight(x[i]), 1});
                 if (channels_[c].holds_scores && std::max(x[i], y[i]) >= confident_score)
                   tally.confident[c].add({error * error, 1});
               });
  tally.is_lost = std::ranges::any_of(tally.squares, [](Mean m) { return !std::isfinite(m.sum); });
  if (stride > 0 && classes_ != Classes::none) compare_classes(expected, actual, tally);
  return tally;
}

/// The triangular discrimination. It equals Kullback and Leibler's divergence for small errors, and
/// unlike that it is bounded, so that one odd sample does not decide.
void Yardstick::compare_classes(const Tensor& expected, const Tensor& actual, Tally& tally) const {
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
    if (std::isfinite(sum)) tally.divergence.add({sum, 1});
  });
}

std::array<double, measure_count> Yardstick::damages(const Tally& tally) const {
  std::array<double, measure_count> means{};
  if (tally.is_lost) {
    means[at(Measure::variation)] = HUGE_VAL;
    return means;
  }
  Mean numbers;
  std::vector<Mean> parts(confident_.size());
  for (Index c = 0; c < std::ssize(tally.squares); ++c) {
    const Channel& channel = channels_[c];
    parts[channel.part].add(tally.confident[c]);
    if (!is_number(c)) continue;
    numbers.add(tally.squares[c]);
    const double relative = tally.relative[c].value();
    means[at(Measure::channels)] += std::min(relative, 1.0) / std::ssize(channels_);
    double& worst = means[at(Measure::worst_channel)];
    if (channel.is_dense && std::ssize(channels_) <= few_channels)
      worst = std::max(worst, relative);
  }
  means[at(Measure::variation)] = variance_ > 0     ? numbers.value() / variance_
                                  : numbers.sum > 0 ? 1
                                                    : 0;
  means[at(Measure::divergence)] = tally.divergence.value();
  means[at(Measure::scores)] = std::ranges::max(parts, {}, &Mean::value).value();
  for (std::size_t m = 0; m < means.size(); ++m) means[m] /= limit(static_cast<Measure>(m));
  return means;
}

Tensor Yardstick::direction(const Tensor& expected, std::uint64_t seed) const {
  Tensor direction = Tensor::zeros(DType::f32, expected.shape());
  const Index stride = stride_in(expected);
  if (stride == 0) return direction;
  const auto x = expected.values<float>();
  const auto v = direction.values<float>();
  const auto size = static_cast<double>(expected.size());
  const auto numbers = std::ranges::count(channels_, !has_numbers_, &Channel::holds_scores);
  const double plain = size * numbers / std::ssize(channels_) * limit(Measure::variation);
  for_elements(expected.size(), std::ssize(channels_), stride, [&](Index i, Index c) {
    double weight = 0;
    if (is_number(c) && variance_ > 0) weight += 1 / (variance_ * plain);
    if (is_number(c) && channels_[c].variance > 0)
      weight += channels_[c].weight(x[i]) / (size * limit(Measure::channels));
    if (channels_[c].holds_scores && x[i] >= confident_score)
      weight += 1 / (std::max(confident_[channels_[c].part], 0.1) * limit(Measure::scores));
    if (std::isfinite(x[i])) v[i] = static_cast<float>(std::sqrt(weight)) * random_sign(seed, i);
  });
  if (classes_ == Classes::none) return direction;

  const bool are_logits = classes_ == Classes::logits;
  const auto scale = static_cast<float>(
      std::sqrt(std::ssize(channels_) / (2 * size * limit(Measure::divergence))));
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
    // What moves all logits alike changes no probability.
    for (Index c = 0; are_logits && c < std::ssize(p); ++c) v[first + c * stride] -= p[c] * shared;
  });
  return direction;
}

}  // namespace skerry::quantization

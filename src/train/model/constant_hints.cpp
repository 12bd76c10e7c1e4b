#include "train/model/constant_hints.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>

#include "core/base/error.h"
#include "core/base/function_ref.h"
#include "core/graph/attributes.h"

namespace skerry::training {
namespace {

/// Calls `visit` with the first `most` elements of each line along `axis`.
void for_each_line(const Tensor& t, int axis, Index most, FunctionRef<void(const Floats&)> visit) {
  const std::span<const float> x = t.values<float>();
  const Index length = t.shape()[axis];
  const Index stride = element_count(t.shape(), axis + 1, t.rank());
  Floats line(std::min(length, most));
  for (Index i = 0; i < t.size() / length; ++i) {
    for (Index at = i / stride * stride * length + i % stride; float& v : line) {
      v = x[at];
      at += stride;
    }
    visit(line);
  }
}

/// Whether the lines along `axis` hold pairs of a sine and a cosine, whose squares have a mean of
/// half the squared amplitude. Lines of zeros stand for padding or a class token.
bool pairs_sines(const Tensor& t, int axis, double amplitude) {
  Index pairs = 0;
  Index others = 0;
  for_each_line(t, axis, t.size(), [&](const Floats& line) {
    double sum = 0;
    for (const double v : line) sum += v * v;
    const double share = sum / static_cast<double>(line.size()) / (amplitude * amplitude);
    if (sum > 0) ++(std::abs(share - 0.5) < 5e-4 ? pairs : others);
  });
  return pairs > 2 && others == 0;
}

/// Whether most lines along `axis` obey x[i - 1] + x[i + 1] = c x[i], with one c for each line.
/// Sinusoids do. So do evenly spaced numbers, even where they start anew in each row of a grid.
bool recurs(const Tensor& t, int axis) {
  constexpr Index longest = 256;  // Later angles have too much rounding error
  double all = 0;
  double level = 0;
  double moving = 0;
  for_each_line(t, axis, longest, [&](const Floats& x) {
    const auto is_level = [&](std::size_t i) { return x[i - 1] == x[i] && x[i] == x[i + 1]; };
    Floats ratios;
    for (std::size_t i = 1; i + 1 < x.size(); ++i) {
      if (x[i] != 0 && !is_level(i)) ratios.push_back((x[i - 1] + x[i + 1]) / x[i]);
    }
    std::ranges::sort(ratios);
    const float c = ratios.empty() ? 2 : ratios[ratios.size() / 2];
    for (std::size_t i = 1; i + 1 < x.size(); ++i) {
      const float size = std::abs(x[i - 1]) + std::abs(x[i]) + std::abs(x[i + 1]);
      all += 1;
      if (is_level(i)) {
        level += size > 0 ? 1 : 0;
      } else if (std::abs(x[i - 1] + x[i + 1] - c * x[i]) <= 5e-5F * size) {
        moving += 1;
      }
    }
  });
  return moving > 2 && moving > 0.1 * all && moving + level > 0.65 * all;
}

/// In lower case. "encoder.posEmbed_1" gives "pos" and "embed".
Strings words_of(std::string_view name) {
  Strings words(1);
  char last = 0;
  for (const unsigned char c : name.substr(name.find_last_of("./") + 1)) {
    const bool is_letter = std::isalpha(c) != 0;
    if (!is_letter || (std::isupper(c) != 0 && std::islower(last) != 0)) words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(c));
    last = is_letter ? static_cast<char>(c) : '\0';
  }
  return words;
}

}  // namespace

bool is_uniform(const Tensor& t) {
  return t.size() > 0 && std::memcmp(t.bytes(), t.bytes() + 4, t.byte_size() - 4) == 0;
}

bool is_uniform_row(const Tensor& t) { return t.rank() == 1 && t.size() > 1 && is_uniform(t); }

bool is_row(const Tensor& t) { return t.rank() - std::ranges::count(t.shape(), 1) <= 1; }

bool is_mask(const Tensor& t) {
  const std::span<const float> x = t.values<float>();
  if (std::ranges::any_of(x, [](float v) { return !(std::abs(v) < 1e4F); })) return true;
  const Index zeros = std::ranges::count(x, 0.0F);
  const auto other = std::ranges::find_if(x, [](float v) { return v != 0; });
  return zeros > 0 && other != x.end() && (*other == 1 || *other <= -10) &&
         zeros + std::ranges::count(x, *other) == std::ssize(x);
}

bool is_initial_value(const Tensor& t) {
  return is_uniform(t) && (t.values<float>()[0] == 1 || std::abs(t.values<float>()[0]) <= 0.1F);
}

bool follows_formula(const Tensor& t) {
  const std::span<const float> x = t.values<float>();
  if (x.empty() || !std::ranges::all_of(x, [](float v) { return std::isfinite(v); })) return false;
  const auto [low, high] = std::ranges::minmax(x);
  const float amplitude = std::max(-low, high);
  // Scales that have hardly moved from 1 would pass for a straight line.
  if (high - low <= 0.1F * amplitude) return false;
  for (int axis = 0; axis < t.rank(); ++axis) {
    if (t.shape()[axis] >= 4 && (pairs_sines(t, axis, amplitude) || recurs(t, axis))) return true;
  }
  return false;
}

bool has_round_numbers(const Tensor& t) {
  return t.size() > 1 && !is_initial_value(t) &&
         std::ranges::all_of(t.values<float>(), [](float v) { return 2 * v == std::round(2 * v); });
}

NameHint hint_of(std::string_view name, const Tensor& t) {
  const Strings words = words_of(name);
  const auto says = [&](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(stems, [&](std::string_view stem) {
      return std::ranges::count(words, stem) + std::ranges::count(words, format("{}s", stem)) > 0;
    });
  };
  const bool positions = says({"embed", "embedding", "emb", "token"});
  const bool learned =
      positions || says({"weight", "w", "bias", "biases", "b", "gamma", "beta", "scale", "shift",
                         "parameter", "variable", "learned", "learnable"});
  const bool places = says({"anchor", "grid", "stride", "prior"});
  if (!places && !says({"mean", "std", "sinusoid", "sinusoidal"}))
    return positions ? NameHint::positions : learned ? NameHint::learned : NameHint::none;
  // Sizes and places are not negative. Some detectors learn tables of these names.
  const bool is_odd =
      places && std::ranges::any_of(t.values<float>(), [](float v) { return v < 0; });
  return learned || is_odd ? NameHint::mixed : NameHint::fixed;
}

}  // namespace skerry::training

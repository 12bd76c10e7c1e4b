#pragma once

#include <functional>
#include <string>
#include <vector>

namespace skerry {

/// Maps values to positions along one side of a chart, and says where its grid lines go.
struct Axis {
  /// Each of these covers `low` to `high`, and begins and ends on a tick.

  /// With about `most_steps` steps of 1, 2 or 5 times a power of ten.
  static Axis linear(double low, double high, double most_steps = 5);

  /// With a tick at each power of `base`. `low` must be positive.
  static Axis logarithmic(double low, double high, double base = 10);

  /// Linear near 0, and logarithmic in both directions from about 1 on.
  static Axis symmetric_log(double low, double high);

  /// How far along the axis a value lies, from 0 to 100.
  double percent(double value) const;

  double low = 0;
  double high = 1;
  std::vector<double> ticks;
  double (*scale)(double) = nullptr;  ///< Null for a linear axis
};

/// Spells the value of a tick.
using TickText = std::function<std::string(double)>;

}  // namespace skerry

#pragma once

// What `--profile` adds to a command's result.

#include "tools/commands/common/report.h"

namespace skerry {

/// A profile gives each layer's median over this many runs at most.
inline constexpr Index profiled_runs = 15;

/// Where the time of a run goes.
struct Breakdown {
  /// A layer, or the sum of several.
  struct Work {
    Index layers = 0;
    Index macs = 0;
    Index bytes = 0;
    double seconds = 0;
    double share_of_time = 0;
    std::optional<double> share_of_peak;  ///< Absent if it has no multiply-adds, or no peak
  };
  struct Layer {
    StepProfile step;
    Work work;
  };
  struct Sum {
    std::string name;
    Work work;
  };

  /// Multiply-adds per second, on all threads. Absent with a GPU, whose peak is not measured.
  std::optional<double> peak_macs;

  std::vector<Layer> layers;
  std::vector<Sum> operators;  ///< The slowest first
  std::vector<Sum> kernels;    ///< The slowest first
  Work total;
};

/// Each layer's median over one or more profiles of a model, and the sums by operator and kernel.
Breakdown break_down(std::span<const Profile> profiles, std::optional<double> peak_macs);

std::string profile_text(const Breakdown& profile, const Style& style);
Json json_of(const Breakdown& profile);
void add_profile(Page& page, const Breakdown& profile);

}  // namespace skerry

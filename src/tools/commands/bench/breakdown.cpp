#include "tools/commands/bench/breakdown.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/error.h"
#include "tools/commands/common/quantile.h"

namespace skerry {
namespace {

using Work = BenchResult::Work;

void add(Work& sum, const Work& work) {
  sum.layers += work.layers;
  sum.macs += work.macs;
  sum.bytes += work.bytes;
  sum.seconds += work.seconds;
}

double median_seconds(std::span<const Profile> profiles, std::size_t step) {
  std::vector<double> seconds;
  for (const Profile& profile : profiles) {
    // A model that draws random numbers may take another branch each time.
    if (profile.steps.size() == profiles[0].steps.size()) {
      seconds.push_back(profile.steps[step].seconds);
    }
  }
  return quantile(seconds, 0.5);
}

/// The operator that a fused layer is counted under. In "Mul+Conv+Relu", nearly all of the time is
/// the Conv's.
std::string main_operator(const std::string& fused) {
  for (const char* product : {"Conv", "ConvTranspose", "Gemm", "MatMul"}) {
    if (format("+{}+", fused).find(format("+{}+", product)) != std::string::npos) return product;
  }
  return fused.substr(0, fused.find('+'));
}

std::vector<BenchResult::Sum> slowest_first(const std::map<std::string, Work>& sums) {
  std::vector<BenchResult::Sum> list;
  list.reserve(sums.size());
  for (const auto& [name, work] : sums) list.push_back({name, work});
  std::ranges::sort(list, std::greater(), [](const auto& sum) { return sum.work.seconds; });
  return list;
}

}  // namespace

BenchResult::Breakdown break_down(std::span<const Profile> profiles, double peak_macs) {
  BenchResult::Breakdown result{.peak_macs = peak_macs};
  std::map<std::string, Work> operators;
  std::map<std::string, Work> kernels;
  for (const StepProfile& step : profiles[0].steps) {
    const Work work{1, step.macs, step.bytes, median_seconds(profiles, result.layers.size())};
    result.layers.push_back({step, work});
    add(operators[main_operator(step.op)], work);
    add(kernels[step.kernel.empty() ? "plain code" : step.kernel], work);
    add(result.total, work);
  }
  result.operators = slowest_first(operators);
  result.kernels = slowest_first(kernels);

  const auto set_shares = [&](Work& work) {
    if (work.seconds <= 0) return;
    work.share_of_time = work.seconds / result.total.seconds;
    if (work.macs > 0)
      work.share_of_peak = static_cast<double>(work.macs) / work.seconds / peak_macs;
  };
  for (auto& layer : result.layers) set_shares(layer.work);
  for (auto& op : result.operators) set_shares(op.work);
  for (auto& kernel : result.kernels) set_shares(kernel.work);
  set_shares(result.total);
  return result;
}

}  // namespace skerry

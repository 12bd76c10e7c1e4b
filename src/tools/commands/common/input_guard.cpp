#include <algorithm>

#include "core/base/batch_source.h"
#include "core/base/convert.h"
#include "core/base/text.h"
#include "core/graph/bare_model.h"
#include "core/graph/order.h"
#include "core/runtime/inputs.h"
#include "tools/commands/common/command_model.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

/// Calibration trims the tails of a range, so a value is far outside only beyond this share of it.
constexpr double margin = 0.05;

bool holds_nan(const Tensor& tensor) {
  return is_float(tensor.dtype()) && first_with_nan(converted(tensor, DType::f32)).has_value();
}

/// The values that lie more than `slack` outside the range.
Index count_outside(std::span<const float> values, const InputRange& range, double slack) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const float low = range.is_flat_below ? -infinity : static_cast<float>(range.low - slack);
  const float high = range.is_flat_above ? infinity : static_cast<float>(range.high + slack);
  return std::ranges::count_if(values, [=](float x) { return x < low || x > high; });
}

}  // namespace

InputGuard::InputGuard(const Model& model)
    : info_(model.info), ranges_(input_ranges(model.graph)), counts_(ranges_.size()) {
  for (std::size_t i = 0; i < info_.inputs.size(); ++i)
    hides_nan_.push_back(quantizes_nan(model.graph, i));
  if (ranges_.empty()) return;
  Graph head = model.graph;
  head.outputs.clear();
  for (const InputRange& range : ranges_) head.outputs.push_back(range.value);
  prune(head);
  // The guard's share of the work is small, and needs no workers of its own.
  head_ = std::make_unique<Engine>(bare_model(std::move(head), model.source),
                                   EngineOptions{.threads = 1});
}

void InputGuard::add(std::span<const Tensor> inputs) {
  for (std::size_t i = 0; i < hides_nan_.size(); ++i) {
    require(!hides_nan_[i] || !holds_nan(inputs[i]),
            "the input '{}' holds NaN, which a quantized model would take for a number; replace "
            "it, or run the float model",
            printable(info_.inputs[i].name));
  }
  if (!head_) return;
  Tensors storage;
  const Tensors tensors = head_->run(as_declared(info_, inputs, storage));
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    const InputRange& range = ranges_[i];
    const Tensor floats = converted(tensors[i], DType::f32);
    const auto values = floats.values<float>();
    const Index clipped = count_outside(values, range, range.step / 2);
    counts_[i].values += std::ssize(values);
    counts_[i].clipped += clipped;
    if (clipped == 0) continue;
    counts_[i].far +=
        count_outside(values, range, std::max(margin * (range.high - range.low), range.step));
  }
}

std::vector<ClippedInput> InputGuard::finish() const {
  std::vector<ClippedInput> result;
  for (std::size_t input = 0; input < info_.inputs.size(); ++input) {
    ClippedInput entry{info_.inputs[input].name};
    Counts all;
    for (std::size_t i = 0; i < ranges_.size(); ++i) {
      if (ranges_[i].input != input) continue;
      entry.low = std::min(entry.low, ranges_[i].low);
      entry.high = std::max(entry.high, ranges_[i].high);
      all = {all.values + counts_[i].values, all.clipped + counts_[i].clipped,
             all.far + counts_[i].far};
    }
    if (all.values == 0) continue;
    entry.share = ratio(all.clipped, all.values);
    require(2 * all.far <= all.values,
            "{} of the values from the input '{}' lie outside the range that the model was "
            "quantized for, {:.4g} to {:.4g}, and would be clipped; scale the input as the "
            "calibration samples were, or quantize the model again with samples like these",
            percent_text(entry.share), printable(entry.input), entry.low, entry.high);
    result.push_back(std::move(entry));
  }
  return result;
}

}  // namespace skerry

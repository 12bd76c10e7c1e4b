#include "tools/commands/quantize/map_accuracy.h"

#include <algorithm>

#include "core/base/interrupt.h"

namespace skerry {

std::unique_ptr<MapAccuracy> MapAccuracy::open(const Model& model, EvalOptions options,
                                               const Dataset& data, Ints samples,
                                               const Labels& labels) {
  const auto& shape = model.info.outputs.at(0).shape;
  if (shape && shape->size() == 2 && !options.class_axis) return {};
  const Batch first = run_sample(Engine(model, options.engine()), data, 0);
  // A row of scores still has its `--class-axis` checked.
  if (!is_map(first, 0) && !options.class_axis) return {};
  options.score_output = model.info.outputs[0].name;
  ScoredTruth truth(options, model.info, data, labels, first);
  if (!is_map(first, 0)) return {};
  return std::make_unique<MapAccuracy>(options, std::move(truth), data, std::move(samples));
}

MapAccuracy::MapAccuracy(const EvalOptions& options, ScoredTruth truth, const Dataset& data,
                         Ints samples)
    : engine_(options.engine()),
      truth_(std::move(truth)),
      data_(data),
      samples_(std::move(samples)) {}

double MapAccuracy::operator()(const Model& model) const {
  const Engine engine(model, engine_);
  Index places = 0;
  Index right = 0;
  for (const Index sample : samples_) {
    check_interrupt();
    truth_.for_each_answer(
        run_sample(engine, data_, sample), 0, [&](std::span<const double> scores, Index wanted) {
          ++places;
          right += can_rank(scores) && std::ranges::max_element(scores) - scores.begin() == wanted;
        });
  }
  return static_cast<double>(right) / static_cast<double>(places);
}

}  // namespace skerry

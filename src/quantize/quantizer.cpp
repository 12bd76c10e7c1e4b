// The stages of quantization, in order: collect statistics, exclude what integers would ruin, give
// each step a width, calibrate, evaluate against the float model, widen layers if the error is too
// large, and write the QDQ graph.
//
// A `Placement` holds the widths and a `Calibration` the ranges and weights. They are kept apart so
// that a search can try many placements on one calibration.

#include "quantize/quantizer.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/graph/order.h"
#include "core/passes/portable/portable.h"
#include "quantize/export/qdq.h"
#include "quantize/place/exclusions.h"
#include "quantize/refine/equalize.h"
#include "quantize/refine/refine.h"
#include "quantize/search/search.h"

namespace skerry::quantization {
namespace {

void check(const QuantizerConfig& settings, const Samples& samples) {
  require(!settings.max_accuracy_loss || !samples.truth.empty(),
          "a largest loss of accuracy needs the truth of the samples");
  require(samples.source.size() > 0, "there are no samples to calibrate on");
  require(samples.truth.empty() || std::ssize(samples.truth) == samples.source.size(),
          "there are {} samples, but the truth has {} classes", samples.source.size(),
          samples.truth.size());
}

bool is_quantized_operator(const OpType& op) {
  return op.is_any_of({Op::QuantizeLinear, Op::DequantizeLinear, Op::DynamicQuantizeLinear,
                       Op::MicrosoftQuantizeLinear, Op::MicrosoftDequantizeLinear}) ||
         op.is_any_of({Op::ConvInteger, Op::MatMulInteger, Op::MatMulIntegerToFloat,
                       Op::MatMulNBits, Op::DynamicQuantizeLSTM, Op::DynamicQuantizeMatMul,
                       Op::QAttention, Op::QGemm}) ||
         op.is_any_of({Op::QLinearAdd, Op::QLinearAveragePool, Op::QLinearConcat, Op::QLinearConv,
                       Op::QLinearGlobalAveragePool, Op::QLinearLeakyRelu, Op::QLinearMatMul,
                       Op::QLinearMul, Op::QLinearSigmoid, Op::QLinearSoftmax, Op::QLinearWhere});
}

void require_float(const Graph& graph, const std::string& source) {
  for (const Node& node : graph.nodes) {
    require(!is_quantized_operator(node.op),
            "{} is already quantized: it has {}; start from the float model", source,
            describe(node));
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value)) require_float(**body, source);
    }
  }
}

void make_portable(Model& model, ThreadPool& pool) {
  try {
    passes::make_portable(model.graph, {*make_cpu_backend(default_isa(), pool)});
  } catch (const Error& error) {
    fail("cannot quantize {}: {}", model.source, error.what());
  }
}

/// Adds a rescaler before each SiLU or HardSwish gate where equalization gains enough to pay for
/// it.
void add_rescalers(Network& network, Selection& selection, const QuantizerConfig& settings) {
  const Constraints& constraints = settings.constraints;
  if (!exists(Op::Mul, 8, constraints) || !settings.denied_operators.empty()) return;
  const Placement placement =
      place(network, find_exclusions(network, constraints), selection, settings, Widening(network));
  std::vector<int> gates = gates_worth_rescaling(network, placement, constraints);
  if (!exists(Op::HardSigmoid, 8, constraints))
    std::erase_if(gates, [&](int gate) { return network.steps[gate].is(Op::HardSwish); });
  if (gates.empty()) return;
  Graph graph = with_rescalers(network, gates);
  for (auto* marks : {&selection.denied, &selection.wide, &selection.wide_weights})
    marks->resize(graph.values.size());
  const std::vector<bool> apart = nodes_in_float(graph, selection, constraints);
  network = Network(std::move(graph), apart, std::move(network.stats));
}

/// The most bytes of float outputs that a search caches between its trials.
constexpr std::size_t trial_memory = std::size_t{256} << 20;

/// Runs the stages that follow the collection of statistics.
class Quantizer {
 public:
  Quantizer(const Job& job, Calibration plain, Exclusions exclusions, const Selection& selection)
      : job_(job),
        settings_(job.settings),
        selection_(selection),
        exclusions_(std::move(exclusions)),
        calibration_(std::move(plain)),
        criteria_(job, calibration_.network),
        placement_(placed(Widening(calibration_.network))) {}

  Quantized run(Model model) && {
    // Mixed precision widens such a Softmax instead, if its goal needs that.
    if (job_.constraints.guards_probabilities && settings_.bits != Bits::mixed &&
        exclude_ruined_softmaxes(job_, recipe(), exclusions_)) {
      placement_ = placed(Widening(calibration_.network));
    }
    calibrate();
    const Network& network = calibration_.network;
    Evaluator evaluator(job_, network, network.graph.outputs, &criteria_, job_.all());
    const auto measure = [&] { return evaluator(recipe(), "Measuring the result"); };
    errors_ = measure();
    const Placement narrow = placement_;
    if (!shortfall(errors_, settings_).empty()) widen_to_goal(measure);
    if (settings_.guards()) {
      widen_until_acceptable(measure);
      cover_held_out(measure);
    }

    std::vector<double> sensitivities;
    if (settings_.find_shares || !errors_.worst.is_acceptable())
      sensitivities = measure_sensitivities(job_, recipe(), criteria_, 1).sums();
    Findings findings = make_findings(job_, recipe(), errors_, sensitivities);
    findings.widening = cost_over(narrow);
    findings.was_guarded = settings_.guards();
    for (const Strings* notes : {&calibration_.notes, &exclusions_.notes})
      findings.notes.insert(findings.notes.begin(), notes->begin(), notes->end());
    const auto graph_of = [&](const Placement& placement) {
      Graph graph = write_qdq(calibration_.recipe(placement, job_.constraints)).graph;
      prune(graph);
      keep_biases_apart(graph, model.info.opset);
      return graph;
    };
    std::optional<Graph> unwidened;
    if (job_.constraints.keeps_unwidened && !findings.widening.layers.empty())
      unwidened = graph_of(narrow);
    model.graph = graph_of(placement_);
    return {std::move(model), std::move(findings), std::move(unwidened)};
  }

 private:
  using Measurement = FunctionRef<ModelErrors()>;

  Placement placed(const Widening& widening) const {
    return place(calibration_.network, exclusions_, selection_, settings_, widening);
  }
  Recipe recipe() const { return calibration_.recipe(placement_, job_.constraints); }

  void calibrate() {
    const std::vector<int>& widths = placement_.step_bits;
    if (std::ranges::count(widths, float_bits) == std::ssize(widths))
      return job_.progress.warn("no layer of the model could be quantized; the report says why");
    Calibration plain = calibration_;
    if (job_.constraints.always_headroom) plain.add_headroom();
    if (settings_.accuracy_level > 0) refinement_.emplace(job_, calibration_.network, placement_);
    calibration_ = refinement_ ? refinement_->best(plain, placement_) : plain;
    // A few held-out samples would rarely show that a range from few values is too tight.
    constexpr Index few_values = 100;
    if (job_.constraints.always_headroom || (settings_.guards() && job_.has_few_samples())) {
      calibration_.add_margins();
    } else if (settings_.guards()) {
      calibration_.add_margins(few_values);
    }
  }

  void widen_to_goal(Measurement measure) {
    // Bias corrections compensate for errors that widening removes, so they no longer apply.
    for (Floats& correction : calibration_.table.corrections) correction.clear();
    const auto trial = [&](std::span<const int> steps) {
      Widening widening(calibration_.network);
      for (const int step : steps) widening.results[step] = widening.weights[step] = 16;
      placement_ = placed(widening);
      return measure();
    };
    const Sensitivities sensitivities = measure_sensitivities(job_, recipe(), criteria_, 2);
    const std::vector<int> widened = search_mixed_precision(settings_, sensitivities.sums(), trial);
    errors_ = trial(widened);
    calibration_.notes.push_back(format("{} layer{} widened to 16 bits to meet the goal",
                                        widened.size(), widened.size() == 1 ? " was" : "s were"));
  }

  void widen_until_acceptable(Measurement measure) {
    if (errors_.worst.is_acceptable()) return;
    // The search may end with every layer in float, and must then find no error at all. The kept
    // results came from an engine that fuses less, so they may differ in their last bits.
    job_.float_results = {};
    // While the error is this large, tuning chose among its candidates by chance.
    if (refinement_) calibration_ = refinement_->untuned();
    // Ranges from few values may only have been too tight for the held-out samples.
    calibration_.add_margins();
    errors_ = measure();
    if (errors_.worst.is_acceptable()) return;
    const auto place_with = [&](const Widening& widening) { return placed(widening); };

    // Search on a subset of the samples first. If its result fails on the rest, search on all.
    const Index count = trial_batches(calibration_);
    Ints some = job_.held_out(divide_up(count, 2));
    std::ranges::copy(job_.calibrating(count - std::ssize(some)), std::back_inserter(some));
    for (const Ints& batches : {some, job_.all()}) {
      Evaluator evaluator(job_, calibration_.network, {}, &criteria_, batches, trial_memory);
      placement_ = placed(search_fallbacks(job_, calibration_, criteria_, evaluator, place_with));
      errors_ = measure();
      if (errors_.worst.is_acceptable()) return;
    }
    fail(
        "the output '{}' differs from run to run, or between two ways to compute it in float, so "
        "no quantized model can be checked against it; --bits 8 quantizes it all the same",
        printable(errors_.worst.tensor));
  }

  /// After validation, extends the ranges over the held-out samples too, unless that raises the
  /// error.
  void cover_held_out(Measurement measure) {
    const CalibrationTable validated = calibration_.table;
    if (!calibration_.cover_held_out()) return;
    ModelErrors errors = measure();
    if (errors.worst.normalized_error > errors_.worst.normalized_error) {
      calibration_.table = validated;
      return;
    }
    errors.worst = errors_.worst;
    errors_ = std::move(errors);
  }

  WideningCost cost_over(const Placement& narrow) const {
    const CostModel costs(calibration_.network, job_.constraints);
    const Cost before = costs.of(narrow);
    const Cost after = costs.of(placement_);
    WideningCost cost = {{}, after.time / before.time, after.bytes / before.bytes};
    for (std::size_t i = 0; i < narrow.step_bits.size(); ++i) {
      if (placement_.step_bits[i] != narrow.step_bits[i] ||
          placement_.weight_bits[i] != narrow.weight_bits[i]) {
        cost.layers.push_back(calibration_.network.steps[i].name);
      }
    }
    return cost;
  }

  const Job& job_;
  const QuantizerConfig& settings_;
  const Selection& selection_;
  Exclusions exclusions_;
  Calibration calibration_;
  Criteria criteria_;
  Placement placement_;
  std::optional<Refinement> refinement_;
  ModelErrors errors_;
};

}  // namespace

Quantized quantize(Model model, const Samples& samples, const QuantizerConfig& settings,
                   Progress& progress) {
  check(settings, samples);
  require_float(model.graph, model.source);
  Job job(model.source, samples, settings, progress);
  const OriginalNames original(model.graph);
  make_portable(model, job.pool);
  Selection selection = select_nodes(model.graph, original, settings);
  const std::vector<bool> apart = nodes_in_float(model.graph, selection, job.constraints);
  Network network(std::move(model.graph), apart);
  require(!network.tensors().empty(),
          "{} computes nothing in float32, so there is nothing to quantize", model.source);

  collect_statistics(job, network, model.info);
  if (settings.accuracy_level > 0) add_rescalers(network, selection, settings);
  Exclusions exclusions = find_exclusions(network, job.constraints);
  check_zero_inputs(job, network, model.info, selection, exclusions);
  if (settings.guards()) exclude_unmeasured(network, job.constraints, exclusions);
  return Quantizer(job, Calibration(std::move(network)), std::move(exclusions), selection)
      .run(std::move(model));
}

}  // namespace skerry::quantization

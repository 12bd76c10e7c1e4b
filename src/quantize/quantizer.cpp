#include "quantize/quantizer.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/text.h"
#include "core/graph/order.h"
#include "core/passes/portable/portable.h"
#include "quantize/export/qdq.h"
#include "quantize/judge/examine.h"
#include "quantize/place/gates.h"
#include "quantize/place/zero_inputs.h"
#include "quantize/refine/equalize.h"
#include "quantize/refine/probabilities.h"
#include "quantize/refine/refine.h"
#include "quantize/widen/mixed.h"
#include "quantize/widen/rescue.h"

namespace skerry::quantization {
namespace {

void check(const Settings& settings, const Samples& samples) {
  const Constraints& constraints = settings.constraints;
  require(settings.accuracy_level == 0 || settings.accuracy_level == 1,
          "the accuracy level should be 0 or 1, but is {}", settings.accuracy_level);
  require(settings.iterations.value_or(0) >= 0, "the number of iterations cannot be negative");
  require(constraints.weight_bits >= 2 && constraints.weight_bits <= 8,
          "the weights of 8-bit layers should have 2 to 8 bits, not {}", constraints.weight_bits);
  require(constraints.wide_weight_bits >= 2 && constraints.wide_weight_bits <= 16,
          "the weights of 16-bit layers should have 2 to 16 bits, not {}",
          constraints.wide_weight_bits);
  const bool has_goal = settings.min_snr_db || settings.max_accuracy_loss;
  require(has_goal || settings.bits != Bits::mixed,
          "mixed precision needs a goal: a least signal to noise, or a largest loss of accuracy");
  require(!has_goal || settings.bits == Bits::mixed,
          "a goal for signal to noise or accuracy needs mixed precision");
  require(!std::isnan(settings.min_snr_db.value_or(0) + settings.max_accuracy_loss.value_or(0)),
          "the goal of mixed precision should be a number");
  require(!settings.max_accuracy_loss || !samples.truth.empty(),
          "a largest loss of accuracy needs the truth of the samples");
  require(samples.source.size() > 0, "there are no samples to calibrate on");
  require(samples.truth.empty() || std::ssize(samples.truth) == samples.source.size(),
          "there are {} samples, but the truth has {} classes", samples.source.size(),
          samples.truth.size());
}

void require_float(const Graph& graph, const std::string& source) {
  for (const Node& node : graph.nodes) {
    const auto mentions = [&](std::string_view part) {
      return node.op.name().find(part) != std::string::npos;
    };
    require(!mentions("uantize") && !mentions("QLinear") && !mentions("Integer") &&
                !mentions("QGemm") && !mentions("NBits"),
            "{} is already quantized: it has {}; start from the float model", source,
            describe(node));
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value)) require_float(**body, source);
    }
  }
}

void make_portable(Model& model, ThreadPool& pool) {
  try {
    const Strings unsupported = passes::unsupported_operators(model.graph);
    require(unsupported.empty(), "it uses operators that Skerry does not support: {}",
            join(unsupported));
    const auto cpu_backend = make_cpu_backend(default_isa(), pool);
    const Backend& host = *cpu_backend;
    passes::make_portable(model.graph, {host});
  } catch (const Error& error) {
    fail("cannot quantize {}: {}", model.source, error.what());
  }
}

/// Prepares the gates across which equalization is worth an added node.
void open_gates(Network& network, Observations& seen, Chosen& chosen, const Settings& settings) {
  const Constraints& constraints = settings.constraints;
  if (!exists(Op::Mul, 8, constraints) || !settings.denied_operators.empty()) return;
  const Placement placement =
      place(network, find_hazards(network, seen, constraints), chosen, settings, Widening(network));
  std::vector<int> gates = gates_in_the_way(network, seen, placement, constraints);
  if (!exists(Op::HardSigmoid, 8, constraints))
    std::erase_if(gates, [&](int gate) { return network.steps[gate].is(Op::HardSwish); });
  if (gates.empty()) return;
  Graph graph = with_restorers(network, gates, seen);
  chosen.denied.resize(graph.values.size());
  chosen.wide.resize(graph.values.size());
  chosen.wide_weights.resize(graph.values.size());
  const std::vector<bool> apart = nodes_in_float(graph, chosen, constraints);
  network = Network(std::move(graph), apart);
}

/// What the trials of a search may keep of the float model's outputs.
constexpr std::size_t trial_memory = std::size_t{256} << 20;

/// Takes a float network that was observed to a quantized one.
class Quantizer {
 public:
  Quantizer(const Job& job, Calibration plain, Hazards hazards, const Chosen& chosen)
      : job_(job),
        settings_(job.settings),
        chosen_(chosen),
        hazards_(std::move(hazards)),
        calibration_(std::move(plain)),
        standard_(job, calibration_.network, calibration_.seen),
        placement_(placed(Widening(calibration_.network))) {}

  Quantized run(Model model) && {
    // Mixed precision widens such a Softmax instead, if its goal needs that.
    if (job_.constraints.guards_probabilities && settings_.bits != Bits::mixed &&
        find_ruined_probabilities(job_, recipe(), hazards_)) {
      placement_ = placed(Widening(calibration_.network));
    }
    calibrate();
    const Network& network = calibration_.network;
    Judge judge(job_, network, network.graph.outputs, &standard_, job_.all());
    const auto measure = [&] { return judge(recipe(), "Measuring the result"); };
    errors_ = measure();
    const Placement narrow = placement_;
    if (!meets_goal(errors_, settings_)) widen_to_goal(measure);
    if (settings_.guards()) {
      widen_until_sound(measure);
      cover_held_out(measure);
    }

    std::vector<double> own;
    if (settings_.find_shares || !errors_.worst.is_sound())
      own = own_damages(job_, recipe(), calibration_.seen, standard_, 1).sums();
    Findings findings = examine(job_, recipe(), calibration_.seen, errors_, own);
    findings.widening = cost_over(narrow);
    findings.was_guarded = settings_.guards();
    for (const Strings* notes : {&calibration_.notes, &hazards_.notes})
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
  using Measurement = FunctionRef<Errors()>;

  Placement placed(const Widening& widening) const {
    return place(calibration_.network, hazards_, chosen_, settings_, widening);
  }
  Recipe recipe() const { return calibration_.recipe(placement_, job_.constraints); }

  void calibrate() {
    const std::vector<int>& widths = placement_.step_bits;
    if (std::ranges::count(widths, float_bits) == std::ssize(widths))
      return job_.progress.warn("no layer of the model could be quantized; the report says why");
    Calibration plain = calibration_;
    if (job_.constraints.always_headroom) plain.add_headroom();
    if (settings_.accuracy_level > 0) refinement_.emplace(job_, calibration_, placement_);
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
    // They make up for errors that widening takes away.
    for (Floats& correction : calibration_.parameters.corrections) correction.clear();
    const auto trial = [&](std::span<const int> steps) {
      Widening widening(calibration_.network);
      for (const int step : steps) widening.results[step] = widening.weights[step] = 16;
      placement_ = placed(widening);
      return measure();
    };
    const OwnDamages own = own_damages(job_, recipe(), calibration_.seen, standard_, 2);
    const std::vector<int> widened = steps_to_widen(settings_, own.sums(), trial);
    errors_ = trial(widened);
    calibration_.notes.push_back(format("{} layer{} widened to 16 bits to meet the goal",
                                        widened.size(), widened.size() == 1 ? " was" : "s were"));
  }

  void widen_until_sound(Measurement measure) {
    if (errors_.worst.is_sound()) return;
    // What was tuned on a spoiled model was chosen by chance.
    if (refinement_) calibration_ = refinement_->untuned();
    // Ranges from few values may only have been too tight for the held-out samples.
    calibration_.add_margins();
    errors_ = measure();
    if (errors_.worst.is_sound()) return;
    const auto place_with = [&](const Widening& widening) { return placed(widening); };

    // Some of the samples mostly do. If they mislead, all of them guide a second search.
    const Index count = trial_batches(calibration_);
    Ints some = job_.held_out(divide_up(count, 2));
    std::ranges::copy(job_.calibrating(count - std::ssize(some)), std::back_inserter(some));
    for (const Ints& batches : {some, job_.all()}) {
      Judge judge(job_, calibration_.network, {}, &standard_, batches, trial_memory);
      placement_ = placed(rescue(job_, calibration_, standard_, judge, place_with));
      errors_ = measure();
      if (errors_.worst.is_sound()) return;
    }
    fail(
        "the output '{}' differs from run to run, or between two ways to compute it in float, so "
        "no quantized model can be checked against it; --bits 8 quantizes it all the same",
        printable(errors_.worst.tensor));
  }

  /// Once they have judged the model, the held-out samples may as well improve it.
  void cover_held_out(Measurement measure) {
    const Parameters judged = calibration_.parameters;
    if (!calibration_.cover_held_out()) return;
    Errors errors = measure();
    if (errors.worst.damage > errors_.worst.damage) {
      calibration_.parameters = judged;
      return;
    }
    errors.worst = errors_.worst;
    errors_ = std::move(errors);
  }

  WideningCost cost_over(const Placement& narrow) const {
    const CostModel costs(calibration_.network, calibration_.seen, job_.constraints);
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
  const Settings& settings_;
  const Chosen& chosen_;
  Hazards hazards_;
  Calibration calibration_;
  Standard standard_;
  Placement placement_;
  std::optional<Refinement> refinement_;
  Errors errors_;
};

}  // namespace

std::optional<Bits> bits_named(std::string_view name) {
  static const std::map<std::string_view, Bits> names = {
      {"auto", Bits::automatic}, {"8", Bits::eight}, {"16", Bits::sixteen}, {"mixed", Bits::mixed}};
  return names.contains(name) ? std::optional(names.at(name)) : std::nullopt;
}

Quantized quantize(Model model, const Samples& samples, const Settings& settings,
                   Progress& progress) {
  check(settings, samples);
  require_float(model.graph, model.source);
  Job job(model.source, samples, settings, progress);
  const OriginalNames original(model.graph);
  make_portable(model, job.pool);
  Chosen chosen = choose(model.graph, original, settings);
  const std::vector<bool> apart = nodes_in_float(model.graph, chosen, job.constraints);
  Network network(std::move(model.graph), apart);
  require(!network.tensors().empty(),
          "{} computes nothing in float32, so there is nothing to quantize", model.source);

  Observations seen = observe(job, network, model.info);
  if (settings.accuracy_level > 0) open_gates(network, seen, chosen, settings);
  Hazards hazards = find_hazards(network, seen, job.constraints);
  check_zero_inputs(job, network, seen, model.info, chosen, hazards);
  if (settings.guards()) {
    keep_choices_in_float(network, hazards);
    // On other targets float costs too much for a mere doubt, and such a range gets a margin.
    if (job.constraints.fallbacks[0].bits == unrounded_bits)
      find_scant_ranges(network, seen, hazards);
  }
  return Quantizer(job, {std::move(network), std::move(seen)}, std::move(hazards), chosen)
      .run(std::move(model));
}

}  // namespace skerry::quantization

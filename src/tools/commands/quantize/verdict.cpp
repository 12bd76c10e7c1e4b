#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "tools/commands/quantize/findings.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using quantization::Findings;
using quantization::Metric;
using quantization::MetricCheck;
using Kind = Verdict::Kind;

/// The error is then a third of the signal.
constexpr double poor_emulation_db = 10;

std::string check_text(const MetricCheck& check) {
  const std::string output = format("'{}'", check.tensor);
  if (std::isinf(check.normalized_error))
    return output + " gets values that are missing or not finite";
  if (check.normalized_error == 0) return "the outputs are the same";
  const double value = check.normalized_error * check.limit;
  const auto percent = [](double power) { return percent_text(std::sqrt(power)); };
  switch (check.metric) {
    case Metric::variation:
      return format("the error in {} is {} of its spread (limit {})", output, percent(value),
                    percent(check.limit));
    case Metric::channels:
    case Metric::worst_channel:
      return format("the error in {} channel of {} is {} of that channel's spread (limit {})",
                    check.metric == Metric::channels ? "the average" : "the worst", output,
                    percent(value), percent(check.limit));
    case Metric::divergence:
      return format("the probabilities of the classes in {} diverge by {:.2g} (limit {:g})", output,
                    value, check.limit);
    case Metric::scores: break;
  }
  return format("the confident scores in {} move by {:.2g} (limit {:g})", output, std::sqrt(value),
                std::sqrt(check.limit));
}

std::string evidence_text(const Findings& findings) {
  const std::string check = check_text(findings.check);
  if (findings.held_out > 0) {
    return format("With {} of {} held out of calibration, {}.", grouped_text(findings.held_out),
                  counted(findings.samples, "sample"), check);
  }
  return format("{}, so the same ones calibrated and judged it: {}.",
                findings.are_few || findings.was_guarded
                    ? "There were too few samples to hold any out"
                    : "With the bits given, no samples are held out",
                check);
}

std::string cost_text(const Findings& findings) {
  const quantization::WideningCost& cost = findings.widening;
  if (cost.layers.empty()) return "No layer was widened, so that cost no time and no size.";
  return format(
      "{} widened or left in float. That takes an estimated {:.2f} times the time, and the weights "
      "{:.2f} times the size.",
      counted(std::ssize(cost.layers), "layer") + (cost.layers.size() == 1 ? " was" : " were"),
      cost.time_ratio, cost.size_ratio);
}

}  // namespace

std::string_view Verdict::name() const {
  return kind == Kind::good ? "good" : kind == Kind::poor ? "poor" : "unchecked";
}

std::string Verdict::text() const {
  return details.empty() ? sentence : format("{} {}", sentence, join(details, " "));
}

Verdict verdict_of(const Findings& findings) {
  Strings details = {evidence_text(findings), cost_text(findings)};
  if (!findings.check.is_acceptable()) {
    const quantization::LayerFinding& worst = findings.layers[worst_first(findings)[0]];
    details.push_back(format("The worst layer is '{}' ({}).", worst.name, worst.op));
    return {Kind::poor,
            "Poor: the quantized model answers differently from the float one. --bits auto widens "
            "the layers that spoil it.",
            details};
  }
  const bool is_float = std::ranges::all_of(
      findings.layers, [](const auto& layer) { return layer.bits == 32 && !layer.weight_bits; });
  return {
      Kind::good,
      is_float ? "Good, but no layer is quantized: the model is the float one."
      : findings.are_few
          ? "Good on these samples, but they are too few to speak for other inputs. Give 100 or so."
          : "Good: the quantized model answers as the float one does.",
      details};
}

Verdict verdict_of(const std::optional<Findings>& findings,
                   std::span<const quantization::OutputFinding> emulated) {
  if (emulated.empty()) {
    return findings ? verdict_of(*findings)
                    : Verdict{Kind::unchecked,
                              "Unchecked: nothing was quantized here, and no samples were run."};
  }
  const auto worst = std::ranges::min(emulated, {}, &quantization::OutputFinding::snr_db);
  Verdict verdict = {Kind::good, "Good: the emulation answers as the given model does."};
  double least_db = poor_emulation_db;
  if (findings) {
    // The quantizer has judged the QDQ model already. What is left to catch is a chip whose
    // arithmetic differs from that model's.
    verdict = verdict_of(*findings);
    for (const auto& output : findings->outputs)
      least_db = std::min(least_db, output.snr_db - poor_emulation_db);
  }
  const bool is_poor = worst.snr_db < least_db;
  if (is_poor || !findings) {
    verdict.details.push_back(format("The signal to noise of '{}', emulated: {}.", worst.name,
                                     decibel_text(worst.snr_db)));
  }
  if (!is_poor || verdict.kind == Kind::poor) return verdict;
  return {Kind::poor,
          "Poor: the emulation answers differently from the given model. Deny the layers that give "
          "that output.",
          verdict.details};
}

std::string widened_text(const std::optional<Findings>& findings) {
  if (!findings || !findings->was_guarded || findings->widening.layers.empty()) return "";
  constexpr std::size_t most_listed = 8;
  const Strings& layers = findings->widening.layers;
  Strings names;
  for (const std::string& name : std::span(layers).first(std::min(layers.size(), most_listed)))
    names.push_back(format("'{}'", printable(name)));
  if (layers.size() > most_listed)
    names.push_back(format("and {} more", layers.size() - most_listed));
  return format(
      "\nThese layers had to be wider than 8 bits, or the model would be spoiled: {}. Choose a "
      "larger target or budget, give more samples like the real inputs, or train the model to "
      "tolerate rounding. --bits 8 compiles it spoiled, with a verdict of poor.",
      join(names));
}

std::string verdict_text(const Verdict& verdict, const Style& style) {
  std::string text =
      style.line(verdict.sentence, verdict.kind == Kind::poor ? Tone::error : Tone::strong);
  for (const std::string& line : verdict.details) text += style.line(line);
  return text + "\n";
}

void add_verdict(Page& page, const Verdict& verdict) {
  page.add(markup("<p class='card verdict {}'><span>{}</span> {}</p>", verdict.name(),
                  verdict.sentence, join(verdict.details, " ")));
}

}  // namespace skerry

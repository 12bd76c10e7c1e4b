// Splits a model between an accelerator and the CPU. The partition comes first, because it decides
// which layers the quantizer leaves in float.

#include <algorithm>

#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "quantize/evaluate/evaluator.h"
#include "quantize/stratified_pick.h"
#include "targets/offload/compiler/compiler.h"
#include "targets/offload/compiler/split_model.h"
#include "tools/commands/common/quantile.h"
#include "tools/commands/compile/accelerator/report.h"
#include "tools/commands/compile/toolchain.h"
#include "tools/commands/quantize/findings.h"

namespace skerry {
namespace {

using quantization::Findings;
using quantization::LayerFinding;

const LayerFinding* finding_of(const Findings& findings, const std::string& name) {
  const auto found = std::ranges::find(findings.layers, name, &LayerFinding::name);
  return found == findings.layers.end() ? nullptr : &*found;
}

void warn_of_weightless(const offload::Analysis& analysis, const Findings& findings,
                        const Strings& patterns, Progress& progress) {
  for (const std::string& pattern : patterns) {
    const auto is_named = [&](const std::string& node) { return matches_pattern(pattern, node); };
    const auto is_widened = [&](const offload::LayerInfo& layer) {
      const LayerFinding* finding = finding_of(findings, layer.name);
      return finding != nullptr && finding->weight_snr_db &&
             std::ranges::any_of(layer.nodes, is_named);
    };
    if (std::ranges::any_of(analysis.layers, is_widened)) continue;
    progress.warn(
        format("16-bit weights have no effect for '{}', which has no weights on the accelerator",
               printable(pattern)));
  }
}

/// Call this before any work. It throws for a width that the accelerator lacks, and warns if widths
/// were asked for a model that is not going to be quantized.
void check_bits(const quantization::QuantizerConfig& settings, const offload::SplitOptions& split,
                Progress& progress) {
  if (!split.is_quantized && !split.keeps_float) {
    settings_for(split, {}, settings);
  } else if (settings.asks_for_16_bits()) {
    progress.warn(format("the choice of bits has no effect, since the model {}",
                         split.is_quantized ? "is quantized already" : "stays in float"));
  }
}

/// Warns of options that changed nothing, and of an accelerator that got nothing to do.
void warn_of_result(const offload::Analysis& analysis, const std::optional<Findings>& findings,
                    const quantization::QuantizerConfig& settings,
                    const offload::SplitOptions& split, Progress& progress) {
  if (findings) warn_of_weightless(analysis, *findings, settings.wide_weight_nodes, progress);
  if (std::ranges::any_of(analysis.subgraphs, &offload::SubgraphInfo::is_offloaded)) return;
  progress.warn(format("nothing runs on the accelerator; the report says why{}",
                       split.is_quantized ? ". If its rounding is the reason, compile the float "
                                            "model, which is then quantized by the chip's rules"
                                          : ""));
}

/// Enough batches to measure the signal to noise to about a decibel.
constexpr Index most_checked_batches = 8;

/// Compares the emulation with the given model, on batches spread over all samples.
std::vector<quantization::OutputFinding> check_emulation(Model given,
                                                         const offload::CompiledSplit& compiled,
                                                         const BatchSource& samples,
                                                         const EngineOptions& options,
                                                         Progress& progress) {
  const Engine reference(std::move(given), options);
  const offload::SplitModel split(
      compiled.plan, load_onnx(std::as_bytes(std::span(compiled.model))),
      [&](const std::string& name) { return compiled.files.at(name); }, options);
  const std::vector<ValueInfo>& outputs = reference.info().outputs;
  std::vector<quantization::SignalAndNoise> powers(outputs.size());
  const Index size = std::max<Index>(samples.fixed_batch_size(), 1);
  const Index batches = divide_up(samples.size(), size);
  const Index total = std::min(batches, most_checked_batches);
  for (Index i = 0; i < total; ++i) {
    const Index first = quantization::stratified_pick(i, total, batches) * size;
    const Tensors inputs = samples.read_range(first, std::min(size, samples.size() - first));
    const Tensors expected = reference.run(inputs);
    const Tensors actual = split.run(inputs);
    for (std::size_t k = 0; k < outputs.size(); ++k) powers[k].add(expected[k], actual[k]);
    progress.update("Emulating", i + 1, total);
  }
  std::vector<quantization::OutputFinding> findings;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].dtype == DType::f32 && !outputs[k].sequence)
      findings.push_back({outputs[k].name, quantization::to_snr_db(powers[k].ratio())});
  }
  return findings;
}

void require_within(const Budget& budget, const offload::Analysis& analysis,
                    const std::string& remark = "") {
  const auto check = [&](std::optional<Index> most, Index needed, const char* what) {
    require(needed <= most.value_or(needed), "the accelerator's {} take {}, but the budget is {}{}",
            what, kibibytes_text(needed), kibibytes_text(most.value_or(0)), remark);
  };
  check(budget.ram, analysis.scratch_bytes, "tensors");
  check(budget.flash, analysis.constant_bytes, "constants");
}

offload::SplitOptions split_options(const Model& model, const CompileOptions& options) {
  return {*options.target,
          {options.settings.denied_operators, options.settings.denied_nodes, options.only_nodes},
          options.max_subgraphs,
          is_quantized(model.graph),
          options.keeps_float};
}

offload::CompiledSplit compile_quantized(quantization::Quantized& quantized,
                                         offload::PreparedSplit prepared,
                                         const offload::SplitOptions& split) {
  keep_float_layers_on_cpu(quantized.findings, prepared);
  return offload::compile(quantized.model, std::move(prepared), split);
}

/// The estimated time of the model as it was before any layer was widened. The accelerator's cost
/// model is finer than the quantizer's, so it decides what widening is said to cost.
double seconds_unwidened(quantization::Quantized quantized, const offload::PreparedSplit& prepared,
                         const offload::SplitOptions& split) {
  quantized.model.graph = std::move(quantized.unwidened.value());
  std::erase_if(quantized.findings.layers, [&](const quantization::LayerFinding& layer) {
    return std::ranges::count(quantized.findings.widening.layers, layer.name) > 0;
  });
  return compile_quantized(quantized, prepared, split).plan.analysis.total().seconds;
}

offload::CompiledSplit quantize_and_compile(Model model, const SampleSet& samples,
                                            const offload::PreparedSplit& prepared,
                                            const offload::SplitOptions& split,
                                            QuantizeOptions options, CompileResult& result,
                                            Progress& progress) {
  options.settings = settings_for(split, prepared, options.settings);
  options.settings.find_shares = false;
  options.settings.constraints.keeps_unwidened = true;
  options.only_nodes = {};
  auto quantized = quantize_model(std::move(model), samples, options, progress);
  const double before = quantized.unwidened ? seconds_unwidened(quantized, prepared, split) : 0;
  offload::CompiledSplit compiled = compile_quantized(quantized, prepared, split);
  if (before > 0)
    quantized.findings.widening.time_ratio = compiled.plan.analysis.total().seconds / before;
  result.findings = std::move(quantized.findings);
  return compiled;
}

/// Sets the result's report, and returns the folder's files.
FolderFiles describe_folder(offload::CompiledSplit compiled, CompileResult& result,
                            Progress& progress) {
  const offload::Analysis& analysis = compiled.plan.analysis;
  FolderFiles files = draw_graphs(analysis, progress);
  files[plan_file] = plan_text(compiled.plan);
  files[compiled_model_file] = std::move(compiled.model);
  Strings names;
  for (auto& [name, bytes] : compiled.files)
    files["build/" + names.emplace_back(name)] = std::move(bytes);

  result.has_page = true;
  TargetReport& report = result.report = split_report(compiled.plan, SplitListing::brief);
  if (!names.empty()) report.summary.add({"In build/", join(names)});
  report.json.update(
      {{"handover", compiled.vendor_remark.empty() ? Json() : Json(compiled.vendor_remark)},
       {"files", names},
       {"emulated_outputs", json_of(result.emulated)}});
  if (result.findings) report.json["quantization"]["layers"] = json_of_layers(*result.findings);
  return files;
}

FolderFiles compile_split(Model model, const CompileOptions& options, CompileResult& result,
                          Progress& progress) {
  const offload::SplitOptions split = split_options(model, options);
  const bool quantizes = !split.is_quantized && !split.keeps_float;
  const bool has_samples = check_samples(model, options, "only try the split");
  if (!options.name.empty()) progress.warn("the name has no effect, since no C code is written");
  check_bits(options.settings, split, progress);

  model.info.inputs = with_shapes(model.info.inputs, options.data.shapes);
  const SampleSet samples = has_samples ? open_samples(model, options, progress) : SampleSet();
  const Model given = model;
  offload::CompiledSplit compiled;
  const offload::Analysis& analysis = compiled.plan.analysis;
  try {
    fix_inputs(model.info, options.data.shapes,
               has_samples ? samples.chosen->read_range(0, 1) : Tensors());
    const offload::PreparedSplit prepared = prepare(model, split, progress);
    keep_preprocessing(options, model.info);
    compiled = quantizes && prepared.offloads
                   ? quantize_and_compile(std::move(model), samples, prepared, split, options,
                                          result, progress)
                   : offload::compile(model, prepared, split);
    const std::string widened = widened_text(result.findings);
    require_within(options.budget, analysis, widened);
    require(widened.empty() || offloaded_subgraphs(analysis) > 0,
            "nothing is left for the accelerator{}", widened);
    if (has_samples)
      result.emulated =
          check_emulation(given, compiled, *samples.chosen, options.engine(), progress);
  } catch (const Error& error) {
    fail("cannot compile {}: {}", given.source, error.what());
  }

  if (offloaded_subgraphs(analysis) == 0) result.remarks = {"Nothing runs on the accelerator."};
  if (!compiled.vendor_remark.empty()) result.remarks.push_back(compiled.vendor_remark);
  const Verdict verdict = result.verdict();
  require(verdict.kind != Verdict::Kind::poor || !quantizes || !options.settings.guards(),
          "cannot compile {}: {} --bits 8 writes it all the same", given.source, verdict.text());
  warn_of_result(analysis, result.findings, options.settings, split, progress);
  return describe_folder(std::move(compiled), result, progress);
}

TargetFit fit_split(Model model, const std::vector<InputShape>& shapes,
                    const CompileOptions& options, Progress& progress) {
  const offload::SplitOptions split = split_options(model, options);
  check_bits(options.settings, split, progress);
  const Tensors sample = random_inputs(shapes);
  fix_inputs(model.info, {}, sample);
  const offload::PreparedSplit prepared = prepare(model, split, progress);
  TargetFit fit{.from_random_samples = prepared.offloads};
  try {
    offload::SplitPlan plan;
    if (prepared.offloads) {
      auto quantized = quantize_roughly(std::move(model), sample,
                                        settings_for(split, prepared, options.settings));
      plan = compile_quantized(quantized, prepared, split).plan;
    } else {
      plan = offload::compile(model, prepared, split).plan;
    }
    require_within(options.budget, plan.analysis);
    fit.report = split_report(plan, SplitListing::decisions);
  } catch (const Error& error) {
    fit.problem = error.what();
  }
  return fit;
}

std::optional<EmulationProfile> profile_split(const CompiledModel& opened, const Tensors& inputs,
                                              Index runs, bool lists_layers,
                                              Progress& /*progress*/) {
  const auto& model = dynamic_cast<const offload::SplitModel&>(opened);
  std::vector<offload::HostTimes> all(runs);
  for (offload::HostTimes& times : all) model.run(inputs, times, {});
  const auto median = [&](const auto& part) {
    std::vector<double> seconds = mapped(all, part);
    return quantile(seconds, 0.5);
  };
  std::vector<double> medians;
  medians.reserve(all[0].subgraph_seconds.size());
  for (std::size_t i = 0; i < all[0].subgraph_seconds.size(); ++i)
    medians.push_back(median([&](const auto& times) { return times.subgraph_seconds[i]; }));
  const SplitListing listing = lists_layers ? SplitListing::layers : SplitListing::subgraphs;
  return EmulationProfile{split_report(model.plan(), listing, medians),
                          median(&offload::HostTimes::copy_seconds)};
}

}  // namespace

const Toolchain accelerator_toolchain = {compile_split, fit_split, profile_split};

}  // namespace skerry

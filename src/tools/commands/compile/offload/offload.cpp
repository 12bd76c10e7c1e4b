#include "tools/commands/compile/offload/offload.h"

#include <algorithm>
#include "tools/commands/common/command_files.h"

#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "quantize/judge/judge.h"
#include "quantize/spread.h"
#include "targets/offload/compiler/compiler.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/compile/compilation.h"
#include "tools/commands/compile/compile_inputs.h"
#include "tools/commands/compile/offload/offload_warnings.h"
#include "tools/commands/inspect/describe.h"

namespace skerry {
namespace {

/// Enough for a figure that is good to a decibel or so.
constexpr Index most_checked_batches = 8;

/// Runs the emulation beside the model that was given, on batches spread over all samples.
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
  std::vector<quantization::Powers> powers(outputs.size());
  const Index size = std::max<Index>(samples.fixed_batch_size(), 1);
  const Index batches = divide_up(samples.size(), size);
  const Index total = std::min(batches, most_checked_batches);
  for (Index i = 0; i < total; ++i) {
    const Index first = quantization::spread_pick(i, total, batches) * size;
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

void require_within(const cortex_m::Budget& budget, const offload::Analysis& analysis,
                    const std::string& remark = "") {
  const auto check = [&](std::optional<Index> most, Index needed, const char* what) {
    require(needed <= most.value_or(needed), "the accelerator's {} take {}, but the budget is {}{}",
            what, kibibytes_text(needed), kibibytes_text(most.value_or(0)), remark);
  };
  check(budget.ram, analysis.scratch_bytes, "tensors");
  check(budget.flash, analysis.constant_bytes, "constants");
}

/// The chip's estimated time without any widening. Its cost model is finer than the quantizer's.
double seconds_in_8_bits(const Model& model, const SampleSet& samples, QuantizeOptions options,
                         offload::Prepared prepared, const offload::Options& split) {
  quantization::Settings& settings = options.settings;
  settings.bits = quantization::Bits::eight;
  settings.accuracy_level = 0;
  settings.min_snr_db = settings.max_accuracy_loss = std::nullopt;
  Progress silent;
  auto quantized = quantize_model(model, samples, options, silent);
  keep_float_layers_on_cpu(quantized.findings, prepared);
  return offload::compile(quantized.model, std::move(prepared), split)
      .plan.analysis.total()
      .seconds;
}

/// The folder's files, but for the plan.
FolderFiles files_of(OffloadResult& result, offload::CompiledSplit compiled, Progress& progress) {
  FolderFiles files = {{compiled_model_file, std::move(compiled.model)}};
  for (auto& [name, bytes] : compiled.files) {
    result.files.push_back(name);
    files["build/" + name] = std::move(bytes);
  }
  GraphPictures pictures = draw_graphs(result.plan.analysis);
  if (!pictures.problem.empty()) progress.note(pictures.problem);
  files.merge(pictures.files);
  write_json(result, [&](std::string_view text) { files["report.json"] += text; });
  Page page(result.output / "report.html");
  write_page(result, page);
  files["report.html"] = page.html();
  return files;
}

}  // namespace

OffloadResult compile_offloaded(const CompileOptions& options, Progress& progress) {
  check_compiled_folder(options.output, files_read(options));
  Model model = load_model(options.source());
  const offload::Options split = {
      *options.target,
      {options.settings.denied_operators, options.settings.denied_nodes, options.only_nodes},
      options.max_subgraphs,
      is_quantized(model.graph),
      options.keeps_float};
  const bool quantizes = !split.is_quantized && !split.keeps_float;
  const bool has_samples = options.feeds || !options.inputs.empty();
  require(has_samples || !quantizes,
          "{} is in float; give --samples to quantize it, or --float to only try the split",
          model.source);
  if (!options.name.empty()) progress.warn("the name has no effect, since no C code is written");
  warn_of_bits(options.settings, split, progress);
  if (quantizes) settings_for(split, {}, options.settings);  // Refuses bad ones before any work

  model.info.inputs = with_shapes(model.info.inputs, options.data.shapes);
  const SampleSet samples = has_samples ? open_samples(model, options, progress) : SampleSet();
  const Model given = model;
  OffloadResult result{.path = options.model, .output = options.output};
  offload::CompiledSplit compiled;
  try {
    fix_inputs(model.info, options.data.shapes,
               has_samples ? samples.chosen->read_range(0, 1) : Tensors());
    offload::Prepared prepared = prepare(model, split, progress);
    keep_preprocessing(options, model.info);
    double narrow_seconds = 0;
    if (quantizes && prepared.offloads) {
      QuantizeOptions quantizing = options;
      quantizing.settings = settings_for(split, prepared, options.settings);
      quantizing.settings.find_shares = false;
      quantizing.only_nodes = {};
      auto quantized = quantize_model(model, samples, quantizing, progress);
      if (!quantized.findings.widening.layers.empty())
        narrow_seconds = seconds_in_8_bits(model, samples, quantizing, prepared, split);
      model = std::move(quantized.model);
      keep_float_layers_on_cpu(quantized.findings, prepared);
      result.findings = std::move(quantized.findings);
    }
    compiled = offload::compile(model, std::move(prepared), split);
    if (narrow_seconds > 0)
      result.findings->widening.time_ratio =
          compiled.plan.analysis.total().seconds / narrow_seconds;
    const std::string widened = widened_text(result.findings);
    require_within(options.budget, compiled.plan.analysis, widened);
    const auto& subgraphs = compiled.plan.analysis.subgraphs;
    require(widened.empty() || std::ranges::any_of(subgraphs, &offload::SubgraphInfo::is_offloaded),
            "nothing is left for the accelerator{}", widened);
    if (has_samples)
      result.emulated =
          check_emulation(given, compiled, *samples.chosen, options.engine(), progress);
  } catch (const Error& error) {
    fail("cannot compile {}: {}", given.source, error.what());
  }
  result.plan = compiled.plan;
  result.handover = compiled.handover;
  const Verdict verdict = result.verdict();
  require(verdict.kind != Verdict::Kind::poor || !quantizes || !options.settings.guards(),
          "cannot compile {}: {} --bits 8 writes it all the same", given.source, verdict.text());
  warn_of_result(result, options.settings, split, progress);
  write_compiled_folder(options.output, files_read(options), plan_text(result.plan),
                        files_of(result, std::move(compiled), progress), progress);
  return result;
}

OffloadFitResult inspect_offloaded(const FitOptions& options, Progress& progress) {
  OffloadFitResult result{describe_model(options), options.target};
  Model model = load_onnx(options.model);
  const offload::Options split = {*options.target,
                                  {options.denied_operators, options.denied_nodes},
                                  options.max_subgraphs,
                                  is_quantized(model.graph)};
  const quantization::Settings settings = {.bits = options.bits, .threads = options.threads};
  warn_of_bits(settings, split, progress);
  if (!split.is_quantized) settings_for(split, {}, settings);  // Refuses a width that it lacks
  const Tensors sample = random_inputs(assume_shapes(model.info.inputs, options.shapes));
  fix_inputs(model.info, {}, sample);
  offload::Prepared prepared = prepare(model, split, progress);
  try {
    result.from_made_up_samples = prepared.offloads;
    if (prepared.offloads) {
      auto quantized =
          quantize_roughly(std::move(model), sample, settings_for(split, prepared, settings));
      model = std::move(quantized.model);
      keep_float_layers_on_cpu(quantized.findings, prepared);
    }
    result.analysis = offload::compile(model, std::move(prepared), split).plan.analysis;
    require_within(options.budget, result.analysis);
  } catch (const Error& error) {
    result.problem = error.what();
  }
  return result;
}

}  // namespace skerry

#include "tools/commands/compile/offload/offload_tables.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/text.h"
#include "tools/commands/common/model_report.h"
#include "tools/commands/quantize/findings.h"
#include "tools/report/numbers.h"

namespace skerry {
namespace {

using enum Table::Fit;
using offload::Analysis;
using offload::LayerInfo;
using offload::Port;
using offload::SubgraphInfo;

std::string macs_text(Index macs) { return macs > 0 ? scaled_text(static_cast<double>(macs)) : ""; }

std::string shape_text(const Port& port) {
  return !port.shape ? "varies" : port.shape->empty() ? "scalar" : sizes_text(*port.shape);
}

/// The operators of a fused layer, such as "Conv+Relu".
Strings operators_of(std::string_view fused) {
  Strings parts(1);
  for (const char c : fused) {
    if (c == '+') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

/// The first input's first axis, if that is 1, or leads images, or leads all inputs and outputs.
std::optional<Index> batch_of(const Analysis& analysis) {
  const auto leading = [](const Port& port) {
    return port.shape && !port.shape->empty() ? port.shape->front() : 0;
  };
  if (analysis.inputs.empty() || leading(analysis.inputs[0]) == 0) return std::nullopt;
  const Shape shape = analysis.inputs[0].shape.value_or(Shape());
  const auto shares_it = [&](const Port& port) { return leading(port) == shape[0]; };
  const bool is_shared = shape.size() > 1 && std::ranges::all_of(analysis.inputs, shares_it) &&
                         std::ranges::all_of(analysis.outputs, shares_it);
  return shape[0] == 1 || shape.size() >= 4 || is_shared ? std::optional(shape[0]) : std::nullopt;
}

}  // namespace

std::vector<Fallback> fallbacks_of(const Analysis& analysis) {
  std::vector<Fallback> list;
  for (const LayerInfo& layer : analysis.layers) {
    if (analysis.subgraphs[layer.subgraph].is_offloaded()) continue;
    const Strings ops = operators_of(layer.op);
    for (std::size_t i = 0; i < layer.nodes.size(); ++i) {
      list.push_back(
          {layer.nodes[i], ops.size() == layer.nodes.size() ? ops[i] : layer.op, layer.reason});
    }
  }
  return list;
}

std::optional<Estimate> estimate_of(const Analysis& analysis) {
  if (analysis.is_float) return std::nullopt;
  Estimate estimate{.batch = batch_of(analysis),
                    .total = analysis.total(),
                    .copy_seconds = analysis.copy_seconds()};
  for (const SubgraphInfo& part : analysis.subgraphs)
    (part.is_offloaded() ? estimate.accelerator_seconds : estimate.cpu_seconds) +=
        part.cost.seconds;
  if (estimate.total.seconds > 0)
    estimate.frames_per_second =
        static_cast<double>(estimate.batch.value_or(1)) / estimate.total.seconds;
  return estimate;
}

std::string run_text(const Estimate& estimate) {
  if (!estimate.batch) return "a run";
  return estimate.batch == 1 ? "an image" : format("a batch of {}", *estimate.batch);
}

Index macs_of(const Analysis& analysis) {
  Index macs = 0;
  for (const SubgraphInfo& part : analysis.subgraphs) macs += part.macs;
  return macs;
}

Index offloaded_subgraphs(const Analysis& analysis) {
  return std::ranges::count_if(analysis.subgraphs, &SubgraphInfo::is_offloaded);
}

Strings caveats(const Target& target, const Analysis& analysis) {
  if (analysis.is_float) {
    return {
        "Quantization was off: the model was only split. Every part runs on the CPU engine, and "
        "no time is estimated."};
  }
  return {"Times and DDR traffic on the chip are estimates from a cost model, not measurements.",
          std::string(target.accelerator().caveat)};
}

std::string tensor_text(const Port& port) {
  return format("{} {}", shape_text(port), name_of(port.quant.dtype));
}

std::string megabytes_text(Index bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  return format("{:.{}f} MB", megabytes, megabytes < 1 ? 3 : megabytes < 100 ? 2 : 0);
}

Table summary_table(const Target& target, const Analysis& analysis) {
  Table table({{"", left}, {"", prose}});
  table.add({"Target", format("{}: {}", target.name, target.summary)});
  const Index offloaded = offloaded_subgraphs(analysis);
  table.add({"Subgraphs", format("{} on {}, {} on the CPU", offloaded, target.accelerator().device,
                                 std::ssize(analysis.subgraphs) - offloaded)});
  const Index macs = macs_of(analysis);
  table.add({"Offloaded", format("{} of {}", percent_text(analysis.offloaded_share()),
                                 macs > 0 ? grouped_text(macs) + " multiply-adds" : "the layers")},
            Tone::strong);
  const std::optional<Estimate> estimate = estimate_of(analysis);
  if (!estimate) return table;
  std::string time = format("{} {}", time_text(estimate->total.seconds), run_text(*estimate));
  const Index batch = estimate->batch.value_or(1);
  if (batch > 1)
    time +=
        format(", {} an image", time_text(estimate->total.seconds / static_cast<double>(batch)));
  if (const auto rate = estimate->frames_per_second)
    time += format(", {:.1f} {} a second", *rate, estimate->batch ? "frames" : "runs");
  table.add({"Estimated time", time}, Tone::strong);
  table.add(
      {"Of which", format("{} on {}, {} on the chip's CPU, {} in copies",
                          time_text(estimate->accelerator_seconds), target.accelerator().device,
                          time_text(estimate->cpu_seconds), time_text(estimate->copy_seconds))});
  table.add(
      {"Estimated DDR", format("{} read, {} written{}", megabytes_text(estimate->total.ddr_read),
                               megabytes_text(estimate->total.ddr_written),
                               batch > 1 ? " for " + run_text(*estimate) : "")});
  if (offloaded > 0) {
    table.add(
        {"Memory", format("{} of constants, {} of tensors", bytes_text(analysis.constant_bytes),
                          bytes_text(analysis.scratch_bytes))});
  }
  return table;
}

void add_host_times(Table& summary, const OffloadBenchResult& result) {
  const BenchResult& host = result.host;
  summary.add({"Host", format("{}, {}", host.cpu, counted(host.threads, "thread"))});
  summary.add({"Host load", time_text(host.load_seconds)});
  summary.add({"Host latency", latency_text(host)});
  summary.add({"Host copies",
               time_text(result.times.copy_seconds) + ", besides those in the CPU's subgraphs"});
  summary.add({"Host memory", bytes_text(host.peak_memory_bytes) + " at the peak"});
}

void add_fidelity(Table& summary, const OffloadResult& result) {
  for (const char* title = "Signal to noise"; const auto& [output, snr_db] : result.emulated) {
    summary.add({std::exchange(title, ""),
                 format("{} for '{}', emulated against float", decibel_text(snr_db), output)});
  }
  const auto& findings = result.findings;
  if (!findings) return;
  summary.add({"Calibrated", "on " + counted(findings->samples, "sample")});
  if (findings->quantized_accuracy && findings->float_accuracy) {
    summary.add({"Accuracy", format("{} quantized, and {} in float",
                                    percent_text(*findings->quantized_accuracy),
                                    percent_text(*findings->float_accuracy))});
  }
}

Table subgraphs_table(const Analysis& analysis, const offload::HostTimes* host) {
  Table table({{"Subgraph"},
               {"Device"},
               {"Holds"},
               {"MACs", right},
               {"Est. time", right},
               {"Est. copies", right},
               {"Est. read", right},
               {"Est. written", right},
               {"Host time", right},
               {"File"}});
  const auto estimated = [&](const std::string& text) { return analysis.is_float ? "" : text; };
  for (std::size_t i = 0; i < analysis.subgraphs.size(); ++i) {
    const SubgraphInfo& part = analysis.subgraphs[i];
    const bool is_timed = host != nullptr && i < host->subgraph_seconds.size();
    table.add({std::to_string(i), part.device, counted(std::ssize(part.nodes), "node"),
               macs_text(part.macs), estimated(time_text(part.cost.seconds)),
               estimated(part.is_offloaded() ? time_text(part.copy_seconds()) : ""),
               estimated(megabytes_text(part.cost.ddr_read)),
               estimated(megabytes_text(part.cost.ddr_written)),
               is_timed ? time_text(host->subgraph_seconds[i]) : "", part.file});
  }
  return table;
}

Table ports_table(const Analysis& analysis) {
  Table table({{"Tensor", name}, {"Is"}, {"Type"}, {"Shape"}, {"Scale", right}, {"Zero", right}});
  for (std::size_t i = 0; i < analysis.subgraphs.size(); ++i) {
    const SubgraphInfo& part = analysis.subgraphs[i];
    if (!part.is_offloaded()) continue;
    const auto add = [&](const char* kind, const Port& port) {
      const QuantParams& quant = port.quant;
      table.add({port.name, format("{} of {}", kind, i), std::string(name_of(quant.dtype)),
                 shape_text(port), quant.is_quantized() ? format("{:.6g}", quant.scale()) : "",
                 quant.is_quantized() ? std::to_string(quant.zero_point()) : ""});
    };
    for (const Port& port : part.inputs) add("input", port);
    for (const Port& port : part.outputs) add("output", port);
  }
  return table;
}

Table layers_table(const Analysis& analysis) {
  Table table({{"Layer", name},
               {"Operator", prose},
               {"Runs on"},
               {"Output"},
               {"Bits", right},
               {"MACs", right},
               {"Est. time", right},
               {"Est. read", right},
               {"Est. written", right}});
  const auto estimated = [&](const std::string& text) { return analysis.is_float ? "" : text; };
  for (const LayerInfo& layer : analysis.layers) {
    table.add({layer.name, layer.op,
               format("{} ({})", analysis.subgraphs[layer.subgraph].device, layer.subgraph),
               layer.outputs.empty() ? "" : shape_text(layer.outputs[0]),
               std::to_string(layer.bits), macs_text(layer.macs),
               estimated(time_text(layer.cost.seconds)), estimated(bytes_text(layer.cost.ddr_read)),
               estimated(bytes_text(layer.cost.ddr_written))});
  }
  return table;
}

Table fallbacks_table(const std::vector<Fallback>& fallbacks, Table::Fit reasons) {
  Table table({{"On the CPU", name}, {"Operator"}, {"Why", reasons}});
  for (const auto& [node, op, reason] : fallbacks) table.add({node, op, reason});
  return table;
}

Table rewrites_table(const Analysis& analysis) {
  Table table({{"Rewritten", name}, {"Operator"}, {"Runs", prose}});
  for (const auto& [node, op, form] : analysis.rewrites) table.add({node, op, form});
  return table;
}

}  // namespace skerry

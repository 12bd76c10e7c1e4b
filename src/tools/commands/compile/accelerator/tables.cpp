#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/text.h"
#include "tools/commands/compile/accelerator/report.h"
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

/// The batch size, which is the first axis of the first input. That axis counts as a batch only if
/// it is 1, if the input holds images, or if all inputs and outputs share it.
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

std::vector<UnsupportedNode> fallbacks_of(const Analysis& analysis) {
  std::vector<UnsupportedNode> list;
  for (const LayerInfo& layer : analysis.layers) {
    if (analysis.subgraphs[layer.subgraph].is_offloaded()) continue;
    const auto ops = split(layer.op, "+");  // A fused layer has several, as in "Conv+Relu"
    for (std::size_t i = 0; i < layer.nodes.size(); ++i) {
      list.push_back({layer.nodes[i],
                      ops.size() == layer.nodes.size() ? std::string(ops[i]) : layer.op,
                      layer.reason});
    }
  }
  return list;
}

std::optional<RunEstimate> estimate_of(const Analysis& analysis) {
  if (analysis.is_float) return std::nullopt;
  RunEstimate estimate{.batch = batch_of(analysis),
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

std::string run_text(const RunEstimate& estimate) {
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

std::string tensor_text(const Port& port) {
  return format("{} {}", shape_text(port), name_of(port.quant.dtype));
}

std::string megabytes_text(Index bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  return format("{:.{}f} MB", megabytes, megabytes < 1 ? 3 : megabytes < 100 ? 2 : 0);
}

void add_summary(Table& table, const Target& target, const Analysis& analysis) {
  const Index offloaded = offloaded_subgraphs(analysis);
  table.add({"Subgraphs", format("{} on {}, {} on the CPU", offloaded, target.accelerator().device,
                                 std::ssize(analysis.subgraphs) - offloaded)});
  const Index macs = macs_of(analysis);
  table.add({"Offloaded", format("{} of {}", percent_text(analysis.offloaded_share()),
                                 macs > 0 ? grouped_text(macs) + " multiply-adds" : "the layers")},
            Tone::strong);
  const std::optional<RunEstimate> estimate = estimate_of(analysis);
  if (!estimate) return;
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
}

Table subgraphs_table(const Analysis& analysis, std::span<const double> host_seconds) {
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

    table.add({std::to_string(i), part.device, counted(std::ssize(part.nodes), "node"),
               macs_text(part.macs), estimated(time_text(part.cost.seconds)),
               estimated(part.is_offloaded() ? time_text(part.copy_seconds()) : ""),
               estimated(megabytes_text(part.cost.ddr_read)),
               estimated(megabytes_text(part.cost.ddr_written)),
               host_seconds.empty() ? "" : time_text(host_seconds[i]), part.file});
  }
  return table;
}

Table ports_table(const Analysis& analysis) {
  Table table({{"Tensor", name}, {"Is"}, {"Type"}, {"Shape"}, {"Scale", right}, {"Zero", right}});
  for (std::size_t i = 0; i < analysis.subgraphs.size(); ++i) {
    const SubgraphInfo& part = analysis.subgraphs[i];
    if (!part.is_offloaded()) continue;
    const auto add = [&](const char* kind, const Port& port) {
      table.add(port_row(port.name, format("{} of {}", kind, i), shape_text(port), port.quant,
                         port.quant.is_quantized()));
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

Table reasons_table(const std::vector<UnsupportedNode>& fallbacks) {
  std::vector<std::pair<const UnsupportedNode*, Index>> groups;
  for (const UnsupportedNode& node : fallbacks) {
    const auto same = std::ranges::find_if(groups, [&](const auto& group) {
      return group.first->op == node.op && group.first->reason == node.reason;
    });
    ++(same == groups.end() ? groups.emplace_back(&node, 0) : *same).second;
  }
  std::ranges::sort(groups, {},
                    [](const auto& group) { return std::pair(-group.second, group.first); });
  Table table({{"On the CPU", right}, {"Operator"}, {"Such as", name}, {"Why"}});
  for (const auto& [first, count] : groups)
    table.add({grouped_text(count), first->op, first->name, first->reason});
  return table;
}

Table rewrites_table(const Analysis& analysis) {
  Table table({{"Rewritten", name}, {"Operator"}, {"Runs", prose}});
  for (const auto& [node, op, form] : analysis.rewrites) table.add({node, op, form});
  return table;
}

}  // namespace skerry

#include "core/passes/pipeline.h"

#include <algorithm>
#include <map>

#include "core/graph/order.h"
#include "core/ops/lowered/integers.h"
#include "core/ops/registry.h"
#include "core/passes/placement/placement.h"
#include "core/passes/quantized/rules.h"
#include "core/passes/rules.h"
#include "core/passes/subgraphs.h"

namespace skerry::passes {
namespace {

/// Whether the operator meant something else before `oldest_opset`. The others are the same there,
/// or lack an input or attribute that they now need.
bool has_changed_meaning(const OpType& op) {
  using enum Op;
  return op.is_any_of({Add,  And,      BatchNormalization,
                       Div,  Dropout,  Equal,
                       GRU,  Gemm,     Greater,
                       LSTM, Less,     Mul,
                       Or,   PRelu,    Pow,
                       RNN,  Selu,     Sub,
                       Tile, Upsample, Xor});
}

void count_unsupported(const Graph& graph, std::map<std::string, int>& counts) {
  for (const Node& node : graph.nodes) {
    const bool too_old = node.opset < oldest_opset && has_changed_meaning(node.op);
    if (!node.lowered && ops::find_definition(node.op.name()) == nullptr) {
      ++counts[node.op.text()];
    } else if (too_old || node.opset > newest_opset) {
      ++counts[format("{} of opset {}", node.op, node.opset)];
    }
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value))
        count_unsupported(**body, counts);
    }
  }
}

}  // namespace

Strings unsupported_operators(const Graph& graph) {
  std::map<std::string, int> counts;
  count_unsupported(graph, counts);
  Strings list;
  for (const auto& [op, count] : counts)
    list.push_back(format("{} ({} node{})", op, count, count == 1 ? "" : "s"));
  return list;
}

void compile(Graph& graph, PassOptions options) {
  options.only_runs = true;
  const bool holds_weights = options.optimize && keep_weights_packed(graph);
  if (options.optimize) keep_weights_quantized(graph);
  Rewriter rewriter(graph, options);
  rewriter.sweep([&](Rewriter& r, const Node& node) {
    return holds_weights ? lower_packed_layer(r, node) : Vars();
  });
  if (options.optimize) {
    const bool quantized = std::ranges::any_of(graph.nodes, [](const Node& node) {
      return ops::as<ops::Dequantize>(node) || ops::as<ops::IntegerConv>(node);
    });
    if (quantized) {
      rewriter.sweep([&](Rewriter& r, const Node& node) {
        const Vars y = first_of<lower_quantized_layer, lower_between_layers>(r, node);
        return y.empty() ? options.preferred().lower_quantized(r, node) : y;
      });
    }
    if (quantized || holds_weights)
      rewriter.sweep(first_of<release_held_weights, fold_kept_weights>);
    merge_duplicates(graph);
    rewriter.sweep(first_of<simplify, recognize, lower_group_norm>);
    rewriter.sweep(
        [&](Rewriter& r, const Node& node) { return options.preferred().recognize(r, node); });
    rewriter.sweep(first_of<fold_into_layers, sink_transposes>);
    rewriter.sweep(first_of<fold_into_layers, lower_layers, sink_transposes>);
    if (quantized) {
      rewriter.sweep(first_of<fuse_requantization>);
      rewriter.sweep(first_of<fuse_integer_layers>);
    }
    rewriter.sweep(first_of<fuse_products, fuse_shuffles, expand_whole_powers>);
    fuse_expressions(rewriter);
    rewriter.sweep(first_of<fuse_epilogues, fuse_reductions>);
  }
  if (options.device != nullptr) {
    place(graph, *options.device, options.is_nested);
    rewriter.restrict_to(options.device);
    options.device->lower(rewriter);
    rewriter.restrict_to(nullptr);
  }
  if (options.optimize) options.host.lower(rewriter);
  order_updates(graph);
  if (options.device != nullptr) order_segments(graph);
  own_constants(graph);
  verify(graph);
  // A subgraph may yet be compiled again, so its weights wait for those of the outermost graph.
  if (options.device != nullptr && options.always_runs) upload_weights(graph, *options.device);
}

}  // namespace skerry::passes

#include "core/ops/inference.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/platform/memory.h"

namespace skerry::ops {

std::vector<Type> infer_outputs(const Operator& op, const Node& node, Facts& facts) {
  std::vector<Type> types(node.outputs.size());
  Inference io(node, facts, types);
  try {
    op.infer(io);
  } catch (const NotYetKnown&) {  // NOLINT(bugprone-empty-catch): what was set so far holds
  }
  for (const Type& type : types) {
    if (!type.dims) continue;
    require(type.rank() <= max_rank, "an output has {} axes; the limit is {}", type.rank(),
            max_rank);
    // Unknown sizes count as 1, so that the known ones are held to the limits.
    std::array<Index, max_rank> least{};
    std::ranges::transform(*type.dims, least.begin(), [](Dim dim) { return dim.value_or(1); });
    element_count(std::span(least).first(type.dims->size()));
  }
  return types;
}

Index byte_size(const Type& type) {
  const Index bytes = product(*type.dims).value() * static_cast<Index>(size_of(type.dtype));
  check_tensor_size(bytes);
  return bytes;
}

std::optional<Tensor> tracked_value(const Type& type) {
  if (!type.elements || !type.concrete() || !all_known(*type.elements)) return std::nullopt;
  return Tensor::of(to_shape(*type.dims), to_shape(*type.elements));
}

bool needs_widening(const Definition& definition, const Operands& io) {
  for (int i = 0; i < io.inputs() && !definition.is(keeps_half); ++i) {
    if (io.has(i) && is_half(io.type(i).dtype)) return true;
  }
  return false;
}

bool needs_widening(const Definition& definition, std::span<const Tensor> inputs) {
  return !definition.is(keeps_half) && std::ranges::any_of(inputs, is_half, &Tensor::dtype);
}

void fail_at(const Node& node, FunctionRef<Type(ValueId)> type_of, const Error& error) {
  constexpr int most_shown = 6;
  // An internal operator's inputs are transposed or packed, and would only mislead.
  const int count = node.lowered ? 0 : static_cast<int>(node.inputs.size()) - node.captures;
  Strings inputs;
  for (int i = 0; i < std::min(count, most_shown); ++i) {
    if (node.inputs[i] != no_value) inputs.push_back(to_string(type_of(node.inputs[i])));
  }
  if (count > most_shown) inputs.emplace_back("...");
  fail("{}{}{}: {}", describe(node), inputs.empty() ? "" : " on ", join(inputs), error.what());
}

}  // namespace skerry::ops

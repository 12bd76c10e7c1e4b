#include "core/ops/compute.h"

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

std::optional<Tensor> spelled_value(const Type& type) {
  if (!type.elements || !type.concrete() || !all_known(*type.elements)) return std::nullopt;
  return Tensor::of(to_shape(*type.dims), to_shape(*type.elements));
}

Tensors compute(const Operator& op, Binding& io, std::span<const Tensor* const> inputs,
                ThreadPool& pool) {
  const Kernel kernel = op.prepare(io);
  const Index offset = io.needs().view_offset;
  if (offset >= 0) {
    const bool whole = io.out_dtype() == io.dtype(0) && io.out_size() == io.size(0);
    if (whole) return {inputs[0]->reshaped(io.out_shape())};
    return {Tensor::view(io.out_dtype(), io.out_shape(), inputs[0]->bytes() + offset).clone()};
  }

  std::vector<std::byte*> bases;
  std::vector<Location> locations;
  const auto place = [&](const std::byte* data) {
    locations.push_back({static_cast<int>(bases.size())});
    bases.push_back(const_cast<std::byte*>(data));
  };
  for (const Tensor* input : inputs) place(input != nullptr ? input->bytes() : nullptr);
  Tensors outputs;
  for (int i = 0; i < io.outputs(); ++i) {
    place(outputs.emplace_back(io.out_dtype(i), io.out_shape(i)).bytes());
  }
  if (std::ranges::all_of(outputs, [](const Tensor& t) { return t.size() == 0; })) return outputs;
  const std::shared_ptr<std::byte> scratch = allocate(io.needs().scratch_bytes);
  place(scratch.get());

  const std::span all(locations);
  kernel({bases.data(), all.first(inputs.size()), all.subspan(inputs.size(), outputs.size()),
          all.back(), pool});
  for (Tensor& output : outputs) {
    if (output.dtype() == DType::string) output = output.clone();
  }
  return outputs;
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
  const int count =
      node.op.starts_with("skerry.") ? 0 : static_cast<int>(node.inputs.size()) - node.captures;
  Strings inputs;
  for (int i = 0; i < std::min(count, most_shown); ++i) {
    if (node.inputs[i] != no_value) inputs.push_back(to_string(type_of(node.inputs[i])));
  }
  if (count > most_shown) inputs.emplace_back("...");
  fail("{}{}{}: {}", describe(node), inputs.empty() ? "" : " on ", join(inputs), error.what());
}

}  // namespace skerry::ops

#include "core/backend/compute.h"

#include <algorithm>

#include "core/graph/cache_memory.h"

namespace skerry {

Tensors compute(const Backend& host, const ops::Operator& op, const Node& node, ops::Facts& facts,
                std::span<const Type> outputs, std::span<const Tensor* const> inputs) {
  Needs needs;
  return compute(host, op, node, facts, outputs, inputs, false, needs);
}

Tensors compute(const Backend& host, const ops::Operator& op, const Node& node, ops::Facts& facts,
                std::span<const Type> outputs, std::span<const Tensor* const> inputs,
                bool grows_caches, Needs& needs) {
  Arguments arguments = {inputs, grows_caches, Tensors(outputs.size())};
  Binding io(node, facts, outputs, needs, &arguments);
  const Kernel kernel = host.bind(op, io);
  if (needs.view_offset >= 0) {
    const bool whole = io.out_dtype() == io.dtype(0) && io.out_size() == io.size(0);
    if (whole) return {inputs[0]->reshaped(io.out_shape())};
    const Tensor source = dense(*inputs[0]);
    return {
        Tensor::view(io.out_dtype(), io.out_shape(), source.bytes() + needs.view_offset).clone()};
  }

  std::vector<Handle> buffers;
  std::vector<Location> locations;
  const auto place = [&](const void* data) {
    locations.push_back({static_cast<int>(buffers.size())});
    buffers.push_back(const_cast<void*>(data));
  };
  buffers.reserve(inputs.size() + outputs.size() + 1);
  locations.reserve(buffers.capacity());
  Tensors copies;
  for (int i = 0; const Tensor* input : inputs) {
    if (input != nullptr && input->capacity() > 0 && std::ranges::count(arguments.strided, i) == 0)
      input = &copies.emplace_back(input->clone());
    place(input != nullptr ? input->bytes() : nullptr);
    ++i;
  }
  Tensors results = std::move(arguments.outputs);
  for (int i = 0; i < io.outputs(); ++i) {
    if (!results[i].has_value()) results[i] = {io.out_dtype(i), io.out_shape(i)};
    place(results[i].bytes());
  }
  if (std::ranges::all_of(results, [](const Tensor& t) { return t.size() == 0; })) return results;
  const Buffer scratch = host.allocate(needs.scratch_bytes);
  place(scratch.get());

  const std::span all(locations);
  kernel({host, buffers.data(), all.first(inputs.size()),
          all.subspan(inputs.size(), results.size()), all.back()});
  // Kernels move strings as views of the inputs' text.
  for (Tensor& result : results) {
    if (result.dtype() == DType::string) result = result.clone();
  }
  return results;
}

}  // namespace skerry

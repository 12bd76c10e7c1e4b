#include "core/backend/compute.h"

#include <algorithm>

namespace skerry {

Tensors compute(const Backend& host, const ops::Operator& op, const Node& node, ops::Facts& facts,
                std::span<const Type> outputs, std::span<const Tensor* const> inputs) {
  Needs needs;
  Binding io(node, facts, outputs, needs);
  const Kernel kernel = host.bind(op, io);
  if (needs.view_offset >= 0) {
    const bool whole = io.out_dtype() == io.dtype(0) && io.out_size() == io.size(0);
    if (whole) return {inputs[0]->reshaped(io.out_shape())};
    const std::byte* start = inputs[0]->bytes() + needs.view_offset;
    return {Tensor::view(io.out_dtype(), io.out_shape(), start).clone()};
  }

  std::vector<Handle> buffers;
  std::vector<Location> locations;
  const auto place = [&](const void* data) {
    locations.push_back({static_cast<int>(buffers.size())});
    buffers.push_back(const_cast<void*>(data));
  };
  for (const Tensor* input : inputs) place(input != nullptr ? input->bytes() : nullptr);
  Tensors results;
  for (int i = 0; i < io.outputs(); ++i) {
    place(results.emplace_back(io.out_dtype(i), io.out_shape(i)).bytes());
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

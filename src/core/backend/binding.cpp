#include "core/backend/binding.h"

#include "core/base/dtype.h"
#include "core/graph/cache_memory.h"
#include "core/platform/memory.h"

namespace skerry {

Index Binding::scratch(Index bytes) {
  require(bytes >= 0 && bytes <= max_elements, "the operator would need too much scratch memory");
  const Index offset = needs_.scratch_bytes;
  needs_.scratch_bytes += round_up(bytes, memory_alignment);
  return offset;
}

Kernel Binding::view(Index offset) {
  needs_.view_offset = offset;
  return {};
}

bool Binding::is_worth_slicing() const {
  constexpr Index least_elements = 1 << 14;
  return arguments_ == nullptr && out_size() > 0 && size(0) > 0 &&
         std::max(out_size(), size(0)) >= least_elements;
}

void Binding::slice(Slicing slicing) {
  slicing.output_bytes = out_size() * static_cast<Index>(size_of(out_dtype()));
  if (const int i = slicing.windowed; i >= 0)
    slicing.windowed_bytes = size(i) * static_cast<Index>(size_of(dtype(i)));
  needs_.slicing = std::make_shared<const Slicing>(std::move(slicing));
}

Shape Binding::stored_shape(int input) {
  if (arguments_ == nullptr) return shape(input);
  arguments_->strided.push_back(input);
  return skerry::stored_shape(*arguments_->inputs[input]);
}

Shape Binding::continue_cache(int input, int output) {
  if (!grows_caches()) return out_shape(output);
  Tensor& present = arguments_->outputs[output];
  present = continued(*arguments_->inputs[input], out_shape(output));
  return skerry::stored_shape(present);
}

void Binding::describe(std::string_view kernel, Index macs) {
  needs_.kernel = kernel;
  needs_.macs = macs;
}

}  // namespace skerry

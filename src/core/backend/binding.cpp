#include "core/backend/binding.h"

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

void Binding::describe(std::string_view kernel, Index macs) {
  needs_.kernel = kernel;
  needs_.macs = macs;
}

}  // namespace skerry

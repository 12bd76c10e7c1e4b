// The integer products that only the CPU has, and the step that quantizes their inputs at run time.

#include "backends/cpu/lower/rules.h"
#include "core/passes/quantized/rules.h"

namespace skerry::cpu {

Vars as_dynamic_quantize(Rewriter& r, const Node& node) {
  const Var x = r.in(node, 0);
  if (node.op != Op::DynamicQuantizeLinear || !r.options().only_runs || !passes::is_f32(x) ||
      node.outputs.size() > 3) {
    return {};
  }
  return ops::emit(DynamicQuantize{}, {x}, node.op.text(), static_cast<int>(node.outputs.size()));
}

}  // namespace skerry::cpu

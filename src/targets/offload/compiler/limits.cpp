#include "targets/offload/compiler/partition.h"

#include <algorithm>

#include "core/base/dtype.h"

namespace skerry::offload {
namespace {

bool has_float_operand(const Layer& layer) {
  const auto is_computed_float = [](const Operand& operand) {
    return operand && !operand.is_constant() && is_float(operand.quant.dtype);
  };
  return std::ranges::any_of(layer.inputs, is_computed_float) ||
         std::ranges::any_of(layer.outputs, is_computed_float) ||
         (layer.macs() > 0 && !layer.in(1).quant.is_quantized());
}

}  // namespace

std::string unsupported_reason(const Accelerator& accelerator, const Unit& unit,
                               bool is_quantized) {
  const Layer& layer = unit.layer;
  const auto found = accelerator.operators.find(layer.op);
  if (found == accelerator.operators.end()) return format("the accelerator has no {}", layer.op);
  if (!unit.flaw.empty()) return unit.flaw;
  if (unit.reads.empty()) return "it reads only constants";
  for (const Operand& input : layer.inputs) {
    const DType dtype = input.quant.dtype;
    if (input && !input.is_constant() && dtype != DType::f32 && !input.quant.is_quantized())
      return format("it reads {} that has no scale", dtype);
  }
  // Rejecting a partly quantized layer here means that no limit check has to handle one.
  if (is_quantized && has_float_operand(layer)) return "it is not quantized";
  try {
    if (found->second != nullptr) found->second(layer);
    if (accelerator.common_limits != nullptr) accelerator.common_limits(layer);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace skerry::offload

// Emulates layers that move, pick or interpolate values. The CPU engine does the work, on floats
// that hold the integers exactly.

#include "targets/tda4vm/kernels.h"

namespace skerry::tda4vm {

LayerKernel selection(const Layer& layer) {
  std::vector<Operand> operands = layer.inputs;
  operands[0] = retyped(operands[0], DType::f32);
  const int count = layer.op == Op::Split ? static_cast<int>(layer.outputs.size()) : 1;
  std::vector<std::optional<Requantizer>> rescales(count);
  for (int i = 0; i < count; ++i) {
    if (layer.outputs[i].quant.is_quantized())
      rescales[i].emplace(layer.in(0).quant.scale(), layer, i);
  }
  return [select = SingleOp(layer.op, layer.attributes, operands, count), rescales](
             std::span<const Tensor> inputs, ThreadPool& pool) {
    Tensors results = select(inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (const auto& rescale = rescales[i]) results[i] = (*rescale)(results[i], pool);
    }
    return results;
  };
}

LayerKernel concatenation(const Layer& layer) {
  std::vector<Operand> operands = layer.inputs;
  std::vector<std::pair<std::size_t, Requantizer>> rescales;
  ThreadPool alone(1);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Operand& part = operands[i];
    if (!part || (layer.op == Op::Pad && i % 2 == 1)) continue;
    const FixedPoint fixed = fixed_of(part);
    const Requantizer rescale(fixed.unit, layer);
    if (part.is_constant()) {
      part.data = rescale(fixed.numbers, alone);
    } else {
      rescales.emplace_back(i, rescale);
    }
    part = retyped(part, DType::f32);
  }
  return [join = SingleOp(layer.op, layer.attributes, operands), rescales,
          dtype = layer.out().quant.dtype](std::span<const Tensor> inputs, ThreadPool& pool) {
    Tensors parts(inputs.begin(), inputs.end());
    for (const auto& [i, rescale] : rescales) parts[i] = rescale(parts[i], pool);
    return Tensors{converted(join(parts)[0], dtype)};
  };
}

LayerKernel resize(const Layer& layer) {
  if (layer.attributes.text("mode", "nearest") == "nearest") return selection(layer);
  // The weights along each axis are multiples of 1 / (2 * factor), so scaling by `parts` keeps
  // every result an integer.
  const Index parts = 4 * resize_factor(layer) * resize_factor(layer);
  std::vector<Operand> operands = layer.inputs;
  operands[0] = retyped(operands[0], DType::f64);
  return [interpolate = SingleOp(layer.op, layer.attributes, operands), parts,
          rescale = Requantizer(layer.in(0).quant.scale() / static_cast<double>(parts), layer)](
             std::span<const Tensor> inputs, ThreadPool& pool) {
    Tensor numbers = converted(inputs[0], DType::i64);
    for (Index& x : numbers.values<Index>()) x *= parts;
    return Tensors{rescale(interpolate(Tensors{numbers})[0], pool)};
  };
}

}  // namespace skerry::tda4vm

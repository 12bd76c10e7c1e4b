#include "targets/offload/layer.h"

#include "core/base/convert.h"

#include "quantize/model/roles.h"

namespace skerry::offload {

std::vector<double> Operand::reals() const {
  std::vector<double> values = to_doubles(data);
  if (!quant.is_quantized()) return values;
  const Index count = std::ssize(quant.scales);
  const Index run = count == 1 ? 1 : element_count(shape, quant.axis + 1, rank());
  for (Index i = 0; i < std::ssize(values); ++i)
    values[i] = quant.dequantize(values[i], i / run % count);
  return values;
}

const Operand& Layer::in(std::size_t i) const {
  static const Operand none;
  return i < inputs.size() ? inputs[i] : none;
}

void Layer::require_constants(std::string_view what) const {
  for (const Operand& operand : std::span(inputs).subspan(1))
    require(!operand || operand.is_constant(), "its {} not constant", what);
}

Index Layer::macs() const {
  if (outputs.empty()) return 0;
  const auto input = [&](int i) { return in(i).shape; };
  return numeric_cast<Index>(quantization::multiply_adds(op, input, out().shape));
}

}  // namespace skerry::offload

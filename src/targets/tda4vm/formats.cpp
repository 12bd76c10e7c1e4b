#include "targets/tda4vm/accelerator.h"

#include <algorithm>
#include <cmath>

#include "core/base/dtype.h"
#include "quantize/model/roles.h"

namespace skerry::tda4vm {
namespace {

bool is_signed(const Operand& x) {
  return x.quant.dtype == DType::i8 || x.quant.dtype == DType::i16;
}

/// The operands whose number format matters. Constants that are folded into multipliers, offsets
/// and tables are left out.
std::vector<const Operand*> quantized_operands(const Layer& layer) {
  std::vector<const Operand*> operands;
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    const Operand& x = layer.in(i);
    if (x && (!x.is_constant() || (is_product(layer) && i < 2))) operands.push_back(&x);
  }
  for (const Operand& y : layer.outputs) {
    if (y && layer.op != Op::ArgMax) operands.push_back(&y);
  }
  return operands;
}

/// `what` names the tensor in the error, as in "its input".
void check_format(const QuantParams& quant, std::string_view what) {
  require(quant.is_quantized(), "{} is not quantized", what);
  const int bits = skerry::bits_of(quant.dtype);
  require(is_integer(quant.dtype) && (bits == 8 || bits == 16),
          "{} is {}, and not integers of 8 or 16 bits", what, quant.dtype);
  require(quant.zero_point() == 0, "{} has the zero point {}, and this chip has none", what,
          quant.zero_point());
  const float scale = quant.scale();
  require(std::ranges::count(quant.scales, scale) == std::ssize(quant.scales) || std::isnan(scale),
          "{} has a scale for each channel, and this chip has one for a tensor", what);
  require(std::isfinite(scale) && scale > 0, "{} has the scale {}", what, scale);
}

void check_signs(const Layer& layer) {
  const Operand& x = layer.in(0);
  const Operand& w = layer.in(1);
  require(!w.is_constant() || is_signed(w), "its weights are unsigned");
  if (layer.op != Op::MatMul) return;
  require(w.is_constant() || is_signed(x) == is_signed(w),
          "one input is signed and the other is not");
  require(!is_signed(x) || is_signed(layer.out()), "its inputs are signed and its result is not");
}

}  // namespace

std::vector<Op> width_changers() {
  return {Op::Add,  Op::AveragePool, Op::BatchNormalization,
          Op::Conv, Op::Div,         Op::GlobalAveragePool,
          Op::Max,  Op::Mul,         Op::Sub};
}

int bits_of(const Operand& operand) { return skerry::bits_of(operand.quant.dtype); }

bool is_product(const Layer& layer) {
  return quantization::role_of(layer.op).kind == quantization::Kind::layer;
}

void check_formats(const Layer& layer) {
  const std::vector<const Operand*> operands = quantized_operands(layer);
  for (const Operand* x : operands) {
    require(x->rank() - std::ranges::count(x->shape, 1) <= 6,
            "it has a tensor with over 6 axes longer than 1");
    require(x->size() > 0, "it has an empty tensor");
    require(x->quant.is_quantized() || x->quant.dtype == DType::f32, "it works on {} values",
            x->quant.dtype);
  }
  require(std::ranges::any_of(layer.inputs, [](const Operand& x) { return x && !x.is_constant(); }),
          "all of its inputs are constant");
  for (std::size_t i = 0; i < layer.inputs.size() && layer.op != Op::Clip; ++i) {
    const Operand& x = layer.in(i);
    if (!x.is_constant() || !is_float(x.quant.dtype)) continue;
    require(std::ranges::all_of(x.reals(), [](double v) { return std::isfinite(v); }),
            "it has a constant that is not finite");
  }
  if (std::ranges::none_of(operands, [](const Operand* x) { return x->quant.is_quantized(); }))
    return;

  const bool may_change =
      layer.op == Op::Identity || std::ranges::count(width_changers(), layer.op.kind()) > 0;
  for (const Operand* x : operands) {
    check_format(x->quant, x->is_constant()          ? "its weight tensor"
                           : x->id == layer.out().id ? "its result"
                                                     : "its input");
    require(may_change || bits_of(*x) == bits_of(*operands[0]),
            "it mixes 8 and 16 bits, which this chip's {} cannot", layer.op);
  }
  if (is_product(layer)) check_signs(layer);
}

}  // namespace skerry::tda4vm

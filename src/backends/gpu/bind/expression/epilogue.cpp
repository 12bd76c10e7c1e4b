#include "backends/gpu/bind/expression/epilogue.h"

namespace skerry::gpu {

// Every GPU takes 128 bytes of arguments. They must hold five addresses of the layer's own, the
// epilogue's operands and its result, the address for faults, and two numbers.
static_assert(8 * (5 + ops::Expression::max_inputs + 1) + 2 * 4 <= 128);

std::vector<ShapedOperand> shaped_inputs(const Binding& io, int first) {
  std::vector<ShapedOperand> inputs;
  for (int i = first; i < io.inputs(); ++i) {
    if (io.has(i)) inputs.push_back({io.in(i), io.shape(i)});
  }
  return inputs;
}

Launch expression_launch(const Binding& /*io*/, const ops::Expression& expression,
                         std::span<const ShapedOperand> inputs, const ShapedOperand& result) {
  return formula_launch(inputs, result.shape, {formula_of(expression, inputs), result.elements});
}

Epilogue::Epilogue(Binding& io, const std::optional<ops::Expression>& expression, int first_operand,
                   const Shape& shape)
    : io_(io),
      expression_(expression),
      is_fused_(expression && element_count(shape) == io.out_size()) {
  io.allow_row_stride();
  const bool is_apart = expression && !is_fused_;
  inputs_ = {{is_apart ? io.temporary(DType::f32, element_count(shape)) : io.out(), shape}};
  for (int i = 0; expression && i + 1 < expression->inputs(); ++i)
    inputs_.push_back({io.in(first_operand + i), io.shape(first_operand + i)});
}

void Epilogue::attach(Launch& launch) const {
  launch.write("epilogue_y", inputs_[0].elements);
  FormulaPrinter printer(launch, "epilogue", io_.out_shape());
  printer.take("value");
  for (std::size_t i = 1; is_fused_ && i < inputs_.size(); ++i) printer.read(inputs_[i]);
  printer.define("epilogue_formula",
                 is_fused_ ? formula_of(*expression_, inputs_) : returning("x0"));
  for (const int width : {1, 4}) {
    launch.code(
        format("inline {0} epilogue{1}(int i, {0} value) {{\n{2}  return {3};\n}}\n"
               "inline void finish{1}(int i, {0} value) {{ store{1}_epilogue_y(i, epilogue{1}(i, "
               "value)); }}",
               width == 1 ? "float" : "vec4", width == 1 ? "" : "4", printer.loads(width),
               printer.call("epilogue_formula", width)));
  }
}

Kernel Epilogue::kernel(Launches launches) const {
  if (expression_ && !is_fused_)
    launches.push_back(expression_launch(io_, *expression_, inputs_, {io_.out(), io_.out_shape()}));
  return io_.kernel(std::move(launches));
}

}  // namespace skerry::gpu

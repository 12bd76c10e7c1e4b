#include "backends/gpu/bind/expression/formula.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "backends/gpu/bind/expression/offsets.h"
#include "core/base/geometry/strides.h"

namespace skerry::gpu {
namespace {

using Step = ops::Expression::Step;

std::array<std::string, 4> components_of(const std::string& vector) {
  return {vector + ".x", vector + ".y", vector + ".z", vector + ".w"};
}

/// The source of a step, in which {0}, {1} and {2} stand for its arguments.
std::string step_pattern(const Step& step) {
  if (step.is_activation()) return activation_source(step.activation, "{0}");
  if (const std::string_view symbol = comparison_symbol(step.op); !symbol.empty())
    return format("float({{0}} {} {{1}})", symbol);
  switch (step.op) {
    case Op::Constant: return float_literal(step.number);
    case Op::Cast: return "{0}";
    case Op::And: return "float({0} != 0.0f && {1} != 0.0f)";
    case Op::Or: return "float({0} != 0.0f || {1} != 0.0f)";
    case Op::Xor: return "float({0} != {1})";
    case Op::Where: return "{0} != 0.0f ? {1} : {2}";
    default: break;
  }
  // math.glsl names the other functions after their operators.
  std::string name = format("{}", step.op);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name + (step.arguments.size() == 1 ? "_f32({0})" : "_f32({0}, {1})");
}

}  // namespace

Formula returning(std::string_view expression) { return {format("  return {};\n", expression)}; }

std::string_view comparison_symbol(Op op) {
  switch (op) {
    case Op::Less: return "<";
    case Op::LessOrEqual: return "<=";
    case Op::Greater: return ">";
    case Op::GreaterOrEqual: return ">=";
    case Op::Equal: return "==";
    default: return {};
  }
}

std::string activation_source(const Activation& activation, std::string_view x) {
  using enum Activation::Kind;
  const std::string alpha = float_literal(activation.alpha);
  const std::string beta = float_literal(activation.beta);
  switch (activation.kind) {
    case none: break;
    case clamp:
      if (activation.beta == INFINITY) return format("at_least_f32({}, {})", x, alpha);
      return format("clamp_f32({}, {}, {})", x, alpha, beta);
    case leaky_relu: return format("leaky_relu_f32({}, {})", x, alpha);
    case hard_sigmoid: return format("hard_sigmoid_f32({}, {}, {})", x, alpha, beta);
    case hard_swish: return format("hard_swish_f32({}, {}, {})", x, alpha, beta);
    case sigmoid: return format("sigmoid_f32({})", x);
    case silu: return format("silu_f32({}, {})", x, alpha);
    case tanh: return format("tanh_f32({})", x);
    case gelu: return format("gelu_f32({})", x);
    case gelu_tanh: return format("gelu_tanh_f32({})", x);
    case erf: return format("erf_f32({})", x);
    case exp: return format("exp_f32({})", x);
    case sqrt: return format("sqrt_f32({})", x);
  }
  return std::string(x);
}

Formula formula_of(const ops::Expression& expression, std::span<const ShapedOperand> inputs) {
  Formula formula;
  for (int i = 0; const Step& step : expression.steps) {
    const auto argument = [&](std::size_t k) {
      return k < step.arguments.size() ? format("s{}", step.arguments[k]) : "";
    };
    const std::string value = step.input < 0 ? format(fmt::runtime(step_pattern(step)), argument(0),
                                                      argument(1), argument(2))
                              : inputs[step.input].elements.dtype == DType::boolean
                                  ? format("float(x{} != 0u)", step.input)
                                  : format("x{}", step.input);
    formula.body += format("  float s{} = {};\n", i++, value);
  }
  formula.body += format("  return s{};\n", expression.last());
  return formula;
}

FormulaPrinter::FormulaPrinter(Launch& launch, std::string prefix, Shape shape,
                               std::vector<Counter> counters)
    : launch_(launch),
      prefix_(std::move(prefix)),
      shape_(std::move(shape)),
      counters_(std::move(counters)) {
  launch.code("#include \"math.glsl\"");
}

FormulaPrinter::Reach FormulaPrinter::reach(const std::string& name, const Shape& shape) {
  const Shape strides = broadcast_strides(shape, shape_);
  Reach found;
  for (const Counter& counter : counters_) {
    Shape counted = shape_;
    for (std::size_t axis = 0; axis < counted.size(); ++axis) {
      if (!counter.axes[axis]) counted[axis] = 1;
    }
    const Offsets offsets(counted, strides);
    const std::string function = format("{}_at_{}", name, counter.name);
    offsets.print(launch_, function);
    found.offset += format("{}{}({}", found.offset.empty() ? "" : ") + ", function, counter.name);
    found.has_runs &=
        &counter == &counters_.back() ? offsets.has_runs_of_four() : offsets.is_aligned();
    found.repeats = offsets.repeats_four_times();
  }
  return found;
}

std::string FormulaPrinter::offset_in(const std::string& name, const Shape& shape) {
  return reach(name, shape).offset + ")";
}

void FormulaPrinter::read(const ShapedOperand& operand) {
  const std::string name = format("{}_x{}", prefix_, arguments_.size());
  launch_.read(name, operand.elements);
  const Reach at = reach(name, operand.shape);
  const auto load = [&](const std::string& variable, int neighbour) {
    return format("  {0}_type {1} = load_{0}({2} + {3}));\n", name, variable, at.offset, neighbour);
  };
  Argument argument = {name + "_type", name, {name, name, name, name}};
  loads_ += load(name, 0);
  if (at.repeats) {
    wide_loads_ += load(name, 0);
  } else if (at.has_runs && operand.elements.dtype == DType::f32) {
    wide_loads_ += format("  vec4 {0} = load4_{0}({1}));\n", name, at.offset);
    argument.four = components_of(name);
  } else {
    for (int k = 0; k < 4; ++k) wide_loads_ += load(argument.four[k] += format("_{}", k), k);
  }
  arguments_.push_back(std::move(argument));
}

void FormulaPrinter::take(const std::string& variable, std::string type) {
  arguments_.push_back({std::move(type), variable, components_of(variable)});
}

void FormulaPrinter::define(std::string_view name, const Formula& formula) {
  std::string parameters;
  for (std::size_t k = 0; k < arguments_.size(); ++k)
    parameters += format("{}{} x{}", k > 0 ? ", " : "", arguments_[k].type, k);
  launch_.code(format("{}inline {} {}({}) {{\n{}}}", formula.prelude, formula.type, name,
                      parameters, formula.body));
}

std::string FormulaPrinter::call(std::string_view name, int width) const {
  std::string calls;
  for (int k = 0; k < width; ++k) {
    calls += format("{}{}(", k > 0 ? ", " : "", name);
    for (const Argument& argument : arguments_)
      calls += (calls.back() == '(' ? "" : ", ") + (width == 1 ? argument.one : argument.four[k]);
    calls += ')';
  }
  return width == 1 ? calls : format("vec4({})", calls);
}

Launch formula_launch(std::span<const ShapedOperand> inputs, const Shape& shape,
                      std::span<const Assignment> assignments) {
  Launch launch("elementwise.glsl");
  FormulaPrinter printer(launch, "formula", shape);
  for (const ShapedOperand& input : inputs) printer.read(input);
  const Index count = element_count(shape);
  const bool gives_floats = std::ranges::all_of(
      assignments, [](const Assignment& each) { return each.result.dtype == DType::f32; });
  const int width = gives_floats && count >= 4 ? 4 : 1;

  std::string stores;
  std::string wide_stores;
  for (int k = 0; const auto& [formula, result] : assignments) {
    const std::string function = format("formula{}", k);
    launch.write(format("y{}", k), result);
    printer.define(function, formula);
    stores += format("  store_y{}(i, {});\n", k, printer.call(function, 1));
    wide_stores += format("  store4_y{}(i, {});\n", k++, printer.call(function, 4));
  }
  launch.code(format("inline void compute(int i) {{\n{}{}}}", printer.loads(1), stores));
  if (width == 4)
    launch.code(format("inline void compute4(int i) {{\n{}{}}}", printer.loads(4), wide_stores));
  return launch.define("WIDTH", width)
      .define("HAS_REST", count % width != 0)
      .size("COUNT", count)
      .blocks(divide_up(count / width + count % width, Launch::default_threads));
}

}  // namespace skerry::gpu

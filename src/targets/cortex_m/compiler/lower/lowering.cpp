#include "targets/cortex_m/compiler/lower/lowering.h"

#include <algorithm>
#include <array>

#include "core/base/convert.h"
#include "targets/cortex_m/kernels/tensor/map.h"

namespace skerry::cortex_m {

Argument StoredResult::argument() const {
  Argument to = cortex_m::argument("to", stored);
  const auto [low, high] = clamp;
  const bool clamps = clamp.has_bound();
  const float most = clamps ? std::numeric_limits<float>::max() : 0;
  to.words.insert(to.words.end(),
                  {clamps ? 1 : 0, clamps ? std::max(low, -most) : 0.0F, std::min(high, most)});
  return to;
}

Lowering::Lowering(Graph& graph, const Backend& host)
    : graph(graph), host(host), facts(graph), wiring_(graph), absorbed_(graph.nodes.size()) {}

bool Lowering::start(const Node& node) {
  name_ = node.name;
  label_ = label_of(node);
  return !absorbed_[&node - graph.nodes.data()];
}

Shape Lowering::shape(ValueId id) const {
  const Type& type = graph.values[id].type;
  require(type.concrete(), "a shape depends on the data, but the target's are fixed");
  return to_shape(*type.dims);
}

const Tensor* Lowering::constant(ValueId id) { return id == no_value ? nullptr : facts.value(id); }

std::optional<float> Lowering::scalar(ValueId id) {
  const Tensor* value = constant(id);
  if (value == nullptr || value->size() != 1) return std::nullopt;
  return static_cast<float>(to_doubles(*value)[0]);
}

const Node* Lowering::sole_reader(ValueId id) const {
  const Node* reader = wiring_.sole_reader(id);
  return reader != nullptr && !reader->deferred ? reader : nullptr;
}

void Lowering::absorb(const Node& node) {
  absorbed_[&node - graph.nodes.data()] = true;
  if (!node.lowered) label_ += "+" + node.op.text();
}

BufferView Lowering::view(ValueId id) {
  if (!has_view(id)) define(id, import(*constant(id)));
  return views_.at(id);
}

BufferView Lowering::shaped(ValueId id) {
  const std::optional<BufferView> x = view(id).as(shape(id));
  return x ? *x : dense(id);
}

BufferView Lowering::dense(ValueId id) {
  const BufferView x = view(id);
  define(id, *recoded(x, x.quant).as(shape(id)));
  return view(id);
}

BufferView Lowering::in_arena(const BufferView& x) {
  if (!schedule.in_flash(x.buffer)) return x;
  BufferView y = fresh(x.quant, x.shape);
  copy(x, y);
  return y;
}

BufferView Lowering::recoded(const BufferView& x, const QuantParams& quant) {
  if (x.quant == quant && x.is_dense()) return x;
  BufferView y = fresh(quant, x.shape);
  x.quant == quant ? copy(x, y) : map(SK_IDENTITY, {x}, y, {no_value, quant});
  return y;
}

BufferView Lowering::fresh(const QuantParams& quant, Shape shape) {
  require(element_count(shape) > 0, "it has an empty tensor");
  return {schedule.add_buffer(element_count(shape) * quant.element_bytes()), 0, quant,
          std::move(shape)};
}

BufferView Lowering::import(const Tensor& values) {
  require(values.size() > 0, "it has an empty tensor");
  const QuantParams quant = storage_of(values.dtype());
  std::vector<double> numbers = to_doubles(values);
  for (double& number : numbers) {
    number += quant.zero_point();
    require(quant.dtype != DType::i32 || numeric_cast<std::int32_t>(number) == number,
            "the constant {} does not fit 32 bits", number);
  }
  const Tensor stored = converted(Tensor::of({values.size()}, numbers), quant.dtype);
  return {schedule.add_constant("", stored).buffer, 0, quant, values.shape()};
}

StoredResult Lowering::result_of(ValueId y, std::span<double> biases) {
  const passes::MatchedEpilogue epilogue =
      passes::match_epilogue(graph, wiring_, y, std::ssize(biases), [&](const Node& node) {
        return dtype(y) == DType::f32 && !node.deferred &&
               (!passes::is_quantize(node) || storage_after(*this, node));
      });
  for (const Node* node : epilogue.nodes) absorb(*node);
  if (const Tensor* bias = constant(epilogue.bias)) {
    const std::vector<double> terms = to_doubles(*bias);
    for (std::size_t c = 0; c < biases.size(); ++c) biases[c] += terms[c % terms.size()];
  }
  if (epilogue.quantize == nullptr)
    return {epilogue.result.id, storage_of(dtype(y)), epilogue.clamp};
  absorb(*epilogue.quantize);
  return {epilogue.result.id, *storage_after(*this, *epilogue.quantize), epilogue.clamp};
}

BufferView Lowering::place(const StoredResult& result) {
  BufferView y = fresh(storage_of(dtype(result.id)), shape(result.id));
  define(result.id, y);
  return y;
}

Step& Lowering::add_step(std::string kernel, BufferRef out, std::vector<BufferRef> in) {
  return schedule.steps.emplace_back(
      Step{name_, label_, std::move(kernel), std::move(out), std::move(in)});
}

void Lowering::copy(const BufferView& from, const BufferView& to) {
  Shape shape = from.shape;
  std::vector<Shape> strides = {to.strides, from.strides};
  Index run = 1;
  while (!shape.empty() && (shape.back() == 1 || (strides[0][shape.size() - 1] == run &&
                                                  strides[1][shape.size() - 1] == run))) {
    run *= shape.back();
    shape.pop_back();
  }
  for (Shape& steps : strides) {
    for (Index& step : steps) step *= from.quant.element_bytes();
  }
  for (const auto& [sizes, steps, starts] : loops_over(shape, strides)) {
    Step& step = add_step("copy", to.operand("out"), {from.operand("in")});
    step.out.offset += starts[0];
    step.in[0].offset += starts[1];
    step.arguments = {argument("sizes", sizes), argument("out_strides", steps[0]),
                      argument("in_strides", steps[1]),
                      argument("run", {run * from.quant.element_bytes()})};
  }
}

void Lowering::map(int function, const std::vector<BufferView>& operands, const BufferView& out,
                   const StoredResult& result) {
  constexpr std::array names = {"x", "y", "z"};
  std::vector<BufferView> all = operands;
  all.resize(names.size(), operands[0]);
  std::vector<Shape> strides = {out.strides};
  for (const BufferView& x : all) {
    Shape& steps = strides.emplace_back(out.shape.size() - x.shape.size());
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
      steps.push_back(x.shape[axis] == 1 ? 0 : x.strides[axis]);
  }
  const std::vector<Loops> calls = loops_over(out.shape, strides);
  for (const auto& [sizes, steps, starts] : calls) {
    Step& step = add_step("map", out.operand("out"), {});
    step.out.offset += starts[0] * out.quant.element_bytes();
    step.arguments = {argument("sizes", sizes)};
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool streams = calls.size() == 1 && steps[i + 1] == steps[0];
      step.in.push_back(all[i].operand(names[i], streams ? Access::stream : Access::any));
      step.in.back().offset += starts[i + 1] * all[i].quant.element_bytes();
      step.arguments.push_back(argument(format("{}_strides", names[i]), steps[i + 1]));
    }
    for (std::size_t i = 0; i < all.size(); ++i)
      step.arguments.push_back(argument(format("{}_coding", names[i]), all[i].quant));
    step.arguments.insert(step.arguments.end(),
                          {result.argument(), argument("function", {function}),
                           argument("operands", {std::ssize(operands)})});
  }
}

}  // namespace skerry::cortex_m

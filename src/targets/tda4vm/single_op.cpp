#include "targets/tda4vm/single_op.h"

#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/graph/builder.h"

namespace skerry::tda4vm {

SingleOp::SingleOp(const OpType& op, Attributes attributes, const std::vector<Operand>& inputs,
                   int outputs) {
  Graph graph;
  Builder builder(graph);
  Vars operands;
  for (const Operand& x : inputs) {
    if (!x || x.is_constant()) {
      operands.push_back(x ? builder.constant(x.data) : Var{&builder});
      continue;
    }
    const std::string name = std::to_string(operands.size());
    computed_.emplace_back(operands.size(), x.quant.dtype);
    operands.push_back(builder.input(name, {x.quant.dtype, to_dims(x.shape)}));
  }
  for (const Var y : builder.add(op, operands, std::move(attributes), outputs))
    graph.outputs.push_back(y.id);
  engine_ = std::make_shared<Engine>(bare_model(std::move(graph), "the emulated layer"),
                                     EngineOptions{.threads = 1});
}

Tensors SingleOp::operator()(std::span<const Tensor> inputs) const {
  Tensors feeds;
  for (const auto& [position, dtype] : computed_)
    feeds.push_back(converted(inputs[position], dtype));
  return engine_->run(feeds);
}

Operand retyped(Operand operand, DType dtype) {
  operand.quant = {.dtype = dtype};
  if (operand.is_constant()) operand.data = converted(operand.data, dtype);
  return operand;
}

}  // namespace skerry::tda4vm

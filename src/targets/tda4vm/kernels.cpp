#include "targets/tda4vm/kernels.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/graph/bare_model.h"
#include "core/graph/builder.h"

namespace skerry::tda4vm {

FixedPoint fixed_of(const Operand& operand) {
  const QuantParams& quant = operand.quant;
  if (!operand.is_constant()) return {.unit = quant.scale()};
  if (quant.scales.size() == 1 && quant.zero_point() == 0 && size_of(quant.dtype) <= 2 &&
      is_integer(quant.dtype) && std::isnormal(quant.scale()) && quant.scale() > 0) {
    return {converted(operand.data, DType::i64), quant.scale()};
  }
  const std::vector<double> reals = operand.reals();
  const double unit = unit_for(reals, 24);
  return {in_units(reals, unit, operand.shape), unit};
}

Tensor in_units(const std::vector<double>& reals, double unit, Shape shape) {
  Tensor numbers(DType::i64, std::move(shape));
  std::ranges::transform(reals, numbers.values<Index>().begin(), [&](double x) {
    return numeric_cast<Index>(std::rint(std::clamp(x / unit, -0x1p61, 0x1p61)));
  });
  return numbers;
}

double unit_for(const std::vector<double>& reals, int bits) {
  double largest = 0x1p-200;
  for (const double x : reals) largest = std::max(largest, std::min(std::abs(x), 0x1p200));
  return std::ldexp(largest, -bits);
}

Requantizer::Requantizer(double unit, const Layer& layer, std::size_t output)
    : dtype_(layer.outputs[output].quant.dtype) {
  const float scale = layer.outputs[output].quant.scale();
  // Beyond these bounds every sum gives 0, or saturates.
  int exponent = 0;
  const double fraction = std::frexp(std::clamp(unit / scale, 0x1p-70, 0x1p20), &exponent);
  multiplier_ = std::llrint(std::ldexp(fraction, 31));
  shift_ = 31 - exponent;
  visit_integer(dtype_, [&]<class T>(T) {
    // NOLINTNEXTLINE(*-char-misuse)
    const auto bound = [&](auto x) -> Index { return numeric_cast<T>(std::rint(x / scale)); };
    least_ = bound(layer.clamp.low);
    most_ = bound(layer.clamp.high);
  });
}

Tensor Requantizer::operator()(const Tensor& sums, ThreadPool& pool) const {
  const Tensor wide = converted(sums, DType::i64);
  Tensor result(DType::i32, sums.shape());
  const Index* x = wide.values<Index>().data();
  std::int32_t* y = result.values<std::int32_t>().data();
  const __int128_t half = __int128_t{1} << (shift_ - 1);
  pool.run_ranges(sums.size(), 4, [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) {
      const __int128_t scaled = (__int128_t{x[i]} * multiplier_ + half) >> shift_;
      y[i] = static_cast<std::int32_t>(
          std::min<__int128_t>(std::max<__int128_t>(scaled, least_), most_));
    }
  });
  return converted(result, dtype_);
}

Shape per_channel(Index count, int rank) {
  Shape shape(std::max(rank - 1, 1), 1);
  shape[0] = count;
  return shape;
}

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

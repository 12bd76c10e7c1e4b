#include "quantize/model/multiply_adds.h"

namespace skerry::quantization {
namespace {

/// The number of elements along the axes from `first` on.
double elements(const Shape& shape, std::size_t first = 0) {
  return first < shape.size() ? static_cast<double>(element_count(std::span(shape).subspan(first)))
                              : 1;
}

}  // namespace

double multiply_adds(const OpType& op, FunctionRef<Shape(int)> input, const Shape& result) {
  const bool convolves = op == Op::Conv || op == Op::ConvInteger || op == Op::QLinearConv;
  const bool multiplies = op == Op::MatMul || op == Op::MatMulInteger || op == Op::QLinearMatMul;
  const bool recurs = op == Op::LSTM || op == Op::GRU || op == Op::RNN;
  if (!convolves && !multiplies && !recurs && op != Op::ConvTranspose && op != Op::Gemm) return 0;

  const Shape x = input(0);
  const Shape w = input(op.is_any_of({Op::QLinearConv, Op::QLinearMatMul}) ? 3 : 1);
  if (x.empty() || w.empty()) return 0;
  if (convolves) return elements(result) * elements(w, 1);
  if (multiplies) return elements(result) * static_cast<double>(x.back());
  if (recurs) return elements({x.begin(), x.end() - 1}) * (elements(w) + elements(input(2)));
  return elements(x) * elements(op == Op::Gemm ? result : w, 1);
}

}  // namespace skerry::quantization

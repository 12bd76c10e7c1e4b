#pragma once

#include <span>

#include "backends/cpu/simd/kernel_set.h"
#include "core/base/shape.h"

namespace skerry::cpu {

/// Rows of any type, `stride` apart.
template <class T>
struct Lines {
  T& at(Index row, Index column) const { return data[row * stride + column]; }
  Lines from(Index row, Index column) const { return {&at(row, column), stride}; }
  operator Lines<const T>() const { return {data, stride}; }

  T* data;
  Index stride;
};

/// An activation of a recurrent cell.
class GateFunction {
 public:
  /// The function that ONNX calls `name`. It takes the parameters that it has, or else its
  /// defaults, off the front of the two lists.
  GateFunction(std::string_view name, std::span<const float>& alphas,
               std::span<const float>& betas);

  /// For float or double. `in` may be `out`.
  template <class T>
  void apply(const KernelSet& kernels, Lines<T> in, Lines<T> out, Index rows, Index columns) const {
    if constexpr (std::is_same_v<T, float>) {
      if (plain_ == nullptr) {
        return kernels.activate(activation_, {in.data, in.stride}, {out.data, out.stride}, rows,
                                columns);
      }
    }
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) out.at(r, c) = static_cast<T>(at(in.at(r, c)));
    }
  }

  using Plain = double (*)(double x, double alpha, double beta);

 private:
  double at(double x) const;

  Activation activation_;
  Plain plain_ = nullptr;  // Of a function without vector code
};

}  // namespace skerry::cpu

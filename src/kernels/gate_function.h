#pragma once

#include <span>

#include "base/shape.h"
#include "kernels/kernel_set.h"

namespace skerry::kernels {

/// An activation of a recurrent cell.
class GateFunction {
 public:
  /// The function that ONNX calls `name`. It takes the parameters that it has, or else its
  /// defaults, off the front of the two lists.
  GateFunction(std::string_view name, std::span<const float>& alphas,
               std::span<const float>& betas);

  /// `in` may be `out`.
  void apply(const KernelSet& kernels, const float* in, float* out, Index count) const;
  void apply(const KernelSet& kernels, const double* in, double* out, Index count) const;

  using Plain = double (*)(double x, double alpha, double beta);

 private:
  double at(double x) const;

  Activation activation_;
  Plain plain_ = nullptr;  // Of a function without vector code
};

}  // namespace skerry::kernels

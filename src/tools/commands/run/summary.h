#pragma once

#include "tools/commands/common/batches.h"
#include "tools/commands/run/result.h"

namespace skerry {

/// Sums up one output over several samples, without keeping it.
class Summarizer {
 public:
  void add(const Tensor& part, bool by_sample);

  OutputSummary summary(const ValueInfo& declared) const;

 private:
  void add_elements(const Tensor& tensor);
  void add_number(double x);

  OutputSummary summary_;
  JoinedShape shape_;
  DType dtype_ = DType::undefined;
  Index numbers_ = 0;
  double sum_ = 0;
};

}  // namespace skerry

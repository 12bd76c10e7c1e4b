#pragma once

#include "core/base/function_ref.h"
#include "tools/commands/common/options.h"

namespace skerry {

/// The outputs of one run.
struct Batch {
  Index first = 0;  ///< Its first sample in the data set
  Index count = 0;
  Index padded_count = 0;  ///< With the copies that fill a fixed batch
  Tensors outputs;

  /// Whether the first axis of an output has an entry for each sample.
  bool is_by_sample(std::size_t output) const;

  /// The part of an output for `samples` samples from the batch's `offset`th on. All of it, unless
  /// `is_by_sample`.
  Tensor part(std::size_t output, Index offset, Index samples) const;
};

/// Opens the inputs, and tells the user how they are read.
std::unique_ptr<Dataset> open_inputs(const ModelOptions& options, const ModelInfo& model,
                                     Progress& progress);

/// Runs all samples in order, holding one batch at a time.
void for_each_batch(const Runnable& model, const Dataset& data, Progress& progress,
                    FunctionRef<void(const Batch&)> use);

/// The shape of the array that the parts of one output make together. Parts that are by sample are
/// joined along their first axis, and others are stacked along a new one.
class JoinedShape {
 public:
  void add(const Shape& part, bool by_sample);

  /// Whether the parts fit into one array.
  bool regular() const { return regular_; }
  bool stacked() const { return parts_ > 1 && !by_sample_; }

  /// An axis that varies has size -1. Absent if even the rank does.
  std::optional<Shape> shape() const;

 private:
  std::optional<Shape> part_;
  Index parts_ = 0;
  Index rows_ = 0;
  bool by_sample_ = true;
  bool regular_ = true;
};

/// Describes a value of that type and shape.
ValueInfo value_info(std::string name, DType dtype, const std::optional<Shape>& shape);

}  // namespace skerry

#pragma once

// Opens the samples of a command, and runs a model on them.

#include "core/base/function_ref.h"
#include "tools/commands/common/options.h"

namespace skerry {

// Where the scaling of pixels comes from, if neither flags nor the model's metadata give it.

/// `options.data`, with the fallback for its model, which `model` describes.
DataOptions data_options(const ModelOptions& options, const ModelInfo& model);

/// Records in a newly trained model that the scaling of its pixels is unknown, if it could take
/// images but was trained on arrays. Models that version 0.1 trained lack this record, and are
/// taken to expect pixels from 0 to 1.
void mark_unknown_scaling(ModelInfo& model);

/// The outputs of one run of the model.
struct Batch {
  Index first = 0;  ///< The index of its first sample in the data set
  Index count = 0;
  Index padded_count = 0;  ///< Includes the copies that pad a batch of fixed size
  Tensors outputs;

  /// Whether the first axis of an output has an entry for each sample.
  bool is_by_sample(std::size_t output) const;

  /// The rows of an output for `samples` samples, starting at `offset` within the batch. An output
  /// that has no row for each sample is returned whole.
  Tensor part(std::size_t output, Index offset, Index samples) const;
};

/// Opens the inputs, and tells the user how they are read.
std::unique_ptr<Dataset> open_inputs(const ModelOptions& options, const ModelInfo& model,
                                     Progress& progress);

/// Tracks the shape of one output over all batches. Outputs with a row for each sample are
/// concatenated along their first axis, and others are stacked along a new one.
class JoinedShape {
 public:
  void add(const Shape& part, bool by_sample);

  /// Whether the parts fit into one array.
  bool regular() const { return regular_; }
  bool stacked() const { return parts_ > 1 && !by_sample_; }

  /// An axis whose size varies between batches is -1. There is no shape if the rank varies too.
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

/// Runs one sample alone, padded if the model has a fixed batch size.
Batch run_sample(const Runnable& model, const Dataset& data, Index sample);

/// Throws if the batch was filled up with copies of its last sample, and `Batch::part` cannot take
/// their results out of every output.
void require_copies_removable(const Batch& batch, const ModelInfo& model);

}  // namespace skerry

#pragma once

// Lowered operators that only training graphs have.

#include "core/ops/lowered.h"

namespace skerry::ops {

/// A float32 tensor in which a fraction `ratio` of the elements is 0, and the others are
/// `1 / (1 - ratio)`. Each is decided by a hash of its position, of `stream` and of the int64 seed,
/// so the mask does not depend on the threads.
struct DropoutMask {
  static constexpr std::string_view name = "DropoutMask";
  enum Input { shape, seed };

  void infer(Inference& io) const { io.set(0, DType::f32, io.elements(shape)); }

  /// An element is `kept()` if the upper half of its hash is at least `threshold()`.
  std::uint32_t threshold() const { return static_cast<std::uint32_t>(ratio * 0x1p32); }
  float kept() const { return 1 / (1 - ratio); }

  float ratio;
  std::uint64_t stream;  ///< Differs between the masks of a graph
};

inline void require_label(Index label, Index classes) {
  require(label >= 0 && label < classes, "the label {} is out of range for {} classes", label,
          classes);
}

/// A classifier's loss and figures in one node, from float32 logits as [samples, classes] and a
/// label for each sample. Neither axis is empty.
struct CrossEntropy {
  static constexpr std::string_view name = "CrossEntropy";
  enum Input { logits, labels };
  enum Output {
    loss,           ///< The mean over the samples
    loss_gradient,  ///< With respect to the logits
    right_answers,  ///< How many samples have their first maximum at their label, as a float32
  };

  void infer(Inference& io) const {
    require_indices(io, labels);
    require_dims(io, labels, {io.dims(logits, 2)[0]});
    io.set(loss, DType::f32, {});
    io.set_like(loss_gradient, logits);
    io.set(right_answers, DType::f32, {});
  }

  Vars gradient(Backward& io) const {
    const Var factor = io.gradient(loss);
    const bool is_one = factor.is_constant() && factor.constant()->values<float>()[0] == 1;
    return {is_one ? io.output(loss_gradient) : io.output(loss_gradient) * factor};
  }
};

}  // namespace skerry::ops

#pragma once

// Lowered layers without weights to pack. Their images are channels-last.

#include "core/ops/lowered/conv.h"

namespace skerry::ops {

/// A pool over one or two axes of float32, or a max pool of unsigned bytes.
struct Pool {
  static constexpr std::string_view name = "Pool";

  void infer(Inference& io) const {
    const Dims x = io.dims(0, static_cast<int>(window.kernel.size()) + 2);
    io.set(0, io.dtype(0), windowed_dims(window, window.kernel, x));
  }

  WindowAttributes window;
  Pooling pooling;
};

/// Instance or group normalization, with a scale and a shift for each channel. The
/// epilogue is like that of a `Conv`.
struct GroupNorm {
  static constexpr std::string_view name = "GroupNorm";
  static constexpr Traits traits = never_folded;
  enum Input { x, scale, shift, first_operand };

  void infer(Inference& io) const {
    io.set(0, DType::f32, broadcast_inputs(io, io.dims(x), first_operand, io.inputs()));
  }

  Index groups;
  float epsilon;
  std::optional<Expression> epilogue;
};

/// Takes channels from two tensors of one shape in turn: `count` of each, from channel `first` on.
/// That is a Concat, a channel shuffle and one part of a Split.
struct Interleave {
  static constexpr std::string_view name = "Interleave";

  void infer(Inference& io) const {
    require(!conflict(io.dims(0), io.dims(1)), "the inputs should have the same shape");
    Dims y = io.dims(0);
    y.back() = 2 * count;
    io.set(0, DType::f32, std::move(y));
  }

  Index first;
  Index count;
};

}  // namespace skerry::ops

#pragma once

// Convolution and pooling in ONNX's layout. Passes lower float32 to faster, channels-last
// operators.

#include "core/ops/common/window_attributes.h"
#include "core/ops/lowered.h"

namespace skerry::ops {

/// The sizes after the batch and the channels.
inline std::span<const Dim> spatial(const Dims& dims) { return std::span(dims).subspan(2); }

struct ChannelsFirstConv final : Operator {
  WindowAttributes window;
  Index groups;

  explicit ChannelsFirstConv(const Attributes& a) : window(a), groups(a.integer("group", 1)) {
    require(groups > 0, "'group' is {}, but should be positive", groups);
  }

  void infer(Inference& io) const override;

  Vars gradient(Backward& io) const override {
    return io.builder.add(Op::ConvGrad, {io.gradient(), io[0], io[1]}, io.attributes, 3);
  }
};

/// A Conv whose float sums are whole numbers that must stay exact. It becomes an exact `ops::Conv`.
struct ExactConv {
  static constexpr std::string_view name = "ExactConv";

  void infer(Inference& io) const { conv.infer(io); }

  ChannelsFirstConv conv;
};

struct ChannelsFirstPool final : Operator {
  WindowAttributes window;
  Pooling pooling;
  bool column_major_indices;

  explicit ChannelsFirstPool(const Node& node)
      : window(node.attributes),
        pooling(node.op == Op::MaxPool                      ? Pooling::maximum
                : node.attributes.flag("count_include_pad") ? Pooling::padded_average
                                                            : Pooling::average),
        column_major_indices(node.attributes.flag("storage_order")) {
    require(!window.kernel.empty(), "the attribute 'kernel_shape' is missing");
  }

  void infer(Inference& io) const override {
    const Dims x = io.dims(0, static_cast<int>(window.kernel.size()) + 2);
    element_count(window.kernel);
    Dims y = window.output(spatial(x), to_dims(window.kernel));
    y.insert(y.begin(), {x[0], x[1]});
    if (pooling == Pooling::maximum) io.set(1, DType::i64, y);
    io.set(0, io.type(0).dtype, std::move(y));
  }

  Vars gradient(Backward& io) const override;
};

/// The last step of a transposed convolution. It takes what each input pixel adds through each tap,
/// as [batch, pixels..., taps * channels], and an optional bias, and sums them into a channels-last
/// image.
struct OverlapAdd {
  static constexpr std::string_view name = "OverlapAdd";

  WindowAttributes window;
  Ints output_padding;
  Ints output_shape;
  int axes;

  explicit OverlapAdd(const Attributes& a);

  /// One axis of the convolution that this transposes, so `size` is the output's.
  WindowAxis along(int axis, Index pixels) const;

  /// All of them, for an input of that shape.
  Window transposed(const Shape& x) const {
    Window result;
    for (int axis = 0; axis < axes; ++axis) result.push_back(along(axis, x[axis + 1]));
    return result;
  }

  void infer(Inference& io) const;
};

}  // namespace skerry::ops

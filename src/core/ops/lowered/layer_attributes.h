#pragma once

// What the passes that lower a graph share with the internal operators that they make. The names
// of those start with "skerry.", and their images are channels-last.

#include "backends/cpu/conv/convolution.h"
#include "core/graph/attributes.h"
#include "core/ops/common/window_attributes.h"

namespace skerry::ops {

Activation read_activation(const Attributes& attributes);
void write_activation(Attributes& attributes, const Activation& activation);

/// The weights of a skerry.Conv, as skerry.Pack lays them out.
struct Filter {
  static Filter read(const Attributes& attributes);
  void write(Attributes& attributes) const;

  /// With a window of two axes that has only its kernel's size.
  ConvShape shape() const;

  cpu::Method method = cpu::Method::direct;
  Index groups = 1;
  Index out_channels = 0;  ///< Of one group
  Index in_channels = 0;   ///< Of one group
  Ints kernel;             ///< Empty for a matrix
};

/// What the attributes of a skerry.Conv say.
struct ConvLayer {
  explicit ConvLayer(const Attributes& a)
      : filter(Filter::read(a)),
        window(a),
        activation(read_activation(a)),
        idle_taps(a.integer("idle_taps", 0)) {}

  int axes() const { return static_cast<int>(filter.kernel.size()); }

  /// Checks the input's dims, and gives the output's.
  Dims output(Dims x) const;

  ConvShape shape(const Dims& x) const;

  /// The multiply-adds that the model asks for.
  Index macs(ConvShape shape) const {
    shape.window.back().kernel -= idle_taps;
    return shape.macs();
  }

  Filter filter;
  WindowAttributes window;
  Activation activation;
  Index idle_taps;  ///< Zeros that a rule has added to each line of each filter
};

/// An operator made of several keeps the attributes of each part under a prefix.
void nest(Attributes& whole, std::string_view prefix, const Attributes& part);
Attributes nested(const Attributes& whole, std::string_view prefix);

/// `window`, with axes of one pixel in front to make two.
Window as_two_axes(Window window);

}  // namespace skerry::ops

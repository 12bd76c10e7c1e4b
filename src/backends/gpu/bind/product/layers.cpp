// Convolutions, their filters' gradients and products of matrices, each as a `Product`.

#include "backends/gpu/bind/product/winograd.h"
#include "backends/gpu/lower/channels_last_conv.h"
#include "core/ops/lowered/products.h"

namespace skerry::gpu {
namespace {

Index pixels_of(const ConvShape& s) { return s.batch * volume(s.window, &WindowAxis::out); }
Index taps_of(const ConvShape& s) { return volume(s.window, &WindowAxis::kernel); }

/// The windows over `image`: for each group, a matrix of pixels by taps, or its transposition.
Factor windows_of(Product& p, const Operand& image, const ConvShape& s, bool pixels_are_summed) {
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.out == axis.size;
  };
  Factor f = Factor::of(image, {{s.in_channels}, {s.groups * s.in_channels, 1}}, pixels_are_summed);
  if (std::ranges::all_of(s.window, is_pointwise)) return f;
  p.window = s;
  f.outer = pixels_are_summed ? Factor::Axis::taps : Factor::Axis::pixels;
  f.depth = pixels_are_summed ? Factor::Axis::pixels : Factor::Axis::taps;
  return f;
}

Kernel bind_conv(const ops::Conv& op, Binding& io, bool has_channels_last) {
  Launches launches;
  const ShapedOperand x = layer_input(op, io, launches);
  const ConvShape s = op.geometry.shape(to_dims(x.shape));
  const Index depth = taps_of(s) * s.in_channels;
  Product p = {{s.groups}, pixels_of(s), s.out_channels, depth};
  p.a = windows_of(p, x.elements, s, false);
  const MatrixStrides weights = op.geometry.filter.channels_first ? MatrixStrides{s.out_channels, 1}
                                                                  : MatrixStrides{1, depth};
  p.b = Factor::of(io.in(ops::Conv::weights), {{s.out_channels * depth}, weights}, true);
  if (!has_channels_last && taps_of(s) > 1 && s.in_channels > 1) p.b.depth = Factor::Axis::weights;
  p.result = {{s.out_channels}, {s.groups * s.out_channels, 1}};
  if (io.has(ops::Conv::bias)) p.bias = io.in(ops::Conv::bias);

  const Epilogue epilogue(io, op.epilogue, op.first_epilogue_operand(),
                          to_shape(op.geometry.output(to_dims(x.shape))));
  std::ranges::move(has_channels_last && !op.exact && prefers_winograd(io, s, p)
                        ? winograd_conv(io, p, epilogue)
                        : product_launches(io, p, epilogue, op.exact),
                    std::back_inserter(launches));
  return epilogue.kernel(std::move(launches));
}

Kernel bind(const ops::Conv& op, Binding& io) { return bind_conv(op, io, false); }
Kernel bind(const ChannelsLastConv& op, Binding& io) { return bind_conv(op, io, true); }

Epilogue no_epilogue(Binding& io) { return {io, {}, io.inputs(), io.out_shape()}; }

Kernel bind(const ops::FilterGradient& op, Binding& io) {
  using enum ops::FilterGradient::Input;
  const ConvShape s = op.geometry.shape(io.dims(x));
  Product p = {{s.groups}, s.out_channels, taps_of(s) * s.in_channels, pixels_of(s)};
  p.a =
      Factor::of(io.in(output_gradient), {{s.out_channels}, {1, s.groups * s.out_channels}}, false);
  p.b = windows_of(p, io.in(x), s, true);
  p.result = {{p.rows * p.columns}, {p.columns, 1}};
  const Epilogue none = no_epilogue(io);
  return none.kernel(prefers_winograd(io, s, p) ? winograd_filter_gradient(io, p, none)
                                                : product_launches(io, p, none));
}

Kernel bind(const ops::BatchedMatMul& op, Binding& io) {
  const Shape y = to_shape(op.result(io));
  const Shape batch(y.begin(), y.end() - 2);
  const Product p = {
      batch,
      y.end()[-2],
      y.back(),
      ops::permuted(io.shape(0), op.perm_a).back(),
      Factor::of(io.in(0), ops::operand_matrices(io.shape(0), op.perm_a, batch), false),
      Factor::of(io.in(1), ops::operand_matrices(io.shape(1), op.perm_b, batch), true),
      ops::result_matrices(y, op.perm_y, batch)};
  const Epilogue none = no_epilogue(io);
  return none.kernel(product_launches(io, p, none));
}

}  // namespace

ShapedOperand layer_input(const ops::Conv& op, Binding& io, Launches& launches) {
  std::vector<ShapedOperand> inputs = {{io.in(ops::Conv::x), io.shape(ops::Conv::x)}};
  if (!op.prologue) return inputs[0];
  std::ranges::copy_n(shaped_inputs(io, ops::Conv::first_operand).begin(),
                      op.prologue->inputs() - 1, std::back_inserter(inputs));
  const Shape shape = to_shape(ops::broadcast_inputs(
      io, io.dims(ops::Conv::x), ops::Conv::first_operand, op.first_epilogue_operand()));
  ShapedOperand x = {io.temporary(DType::f32, element_count(shape)), shape};
  launches.push_back(expression_launch(io, *op.prologue, inputs, x));
  return x;
}

Binders product_binders() {
  return {binder<ops::Conv, bind, takes_any>(), binder<ChannelsLastConv, bind, takes_any>(),
          binder<ops::FilterGradient, bind>(), binder<ops::BatchedMatMul, bind>()};
}

}  // namespace skerry::gpu

#include "targets/offload/layer.h"

#include "core/base/convert.h"
#include "core/base/error.h"
#include "core/ops/common/window_attributes.h"
#include "quantize/model/multiply_adds.h"

namespace skerry::offload {

std::vector<double> Operand::reals() const {
  std::vector<double> values = to_doubles(data);
  if (!coding.is_quantized()) return values;
  const Index count = std::ssize(coding.scales);
  const Index run = count == 1 ? 1 : element_count(shape, coding.axis + 1, rank());
  for (Index i = 0; i < std::ssize(values); ++i)
    values[i] = (values[i] - coding.zero) * coding.scales[i / run % count];
  return values;
}

const Operand& Layer::in(std::size_t i) const {
  static const Operand none;
  return i < inputs.size() ? inputs[i] : none;
}

Index Layer::macs() const {
  if (outputs.empty()) return 0;
  const auto input = [&](int i) { return in(i).shape; };
  return numeric_cast<Index>(quantization::multiply_adds(op, input, out().shape));
}

Window window_of(const Layer& layer) {
  const Shape& x = layer.in(0).shape;
  const int axes = layer.in(0).rank() - 2;
  require(axes == 1 || axes == 2, "it works over {} axes, and not over one or two", axes);
  Window window = {{1, 1}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, {}, {}, {}};
  const ops::WindowAttributes a(layer.attributes);
  for (int axis = 0; axis < axes; ++axis) {
    const int at = axis + 2 - axes;
    const Index size = window.input[at] = x[axis + 2];
    const Index out = window.output[at] = layer.out().shape[axis + 2];
    const Index taps = window.kernel[at] = layer.op.name().starts_with("Global") ? size
                                           : layer.op.name().starts_with("Conv")
                                               ? layer.in(1).shape[axis + 2]
                                               : a.kernel[axis];
    const Index stride = window.stride[at] = a.strides.empty() ? 1 : a.strides[axis];
    window.dilation[at] = a.dilations.empty() ? 1 : a.dilations[axis];
    const Index reach = (taps - 1) * window.dilation[at] + 1;
    if (layer.op != Op::ConvTranspose) {
      const cpu::WindowAxis slide = a.slide(axis, axes, size, taps);
      window.before[at] = slide.pad_begin;
      window.after[at] = slide.pad_end;
      window.beyond[at] =
          std::max<Index>((out - 1) * stride + reach - slide.pad_begin - size - slide.pad_end, 0);
      continue;
    }
    // Here padding is what is cut from the whole result, and `output_padding` takes from it.
    using Padding = ops::WindowAttributes::Padding;
    const Ints added = layer.attributes.ints("output_padding");
    const Index cut = (size - 1) * stride + reach - out;
    const Index total = cut + (added.empty() ? 0 : added[axis]);
    if (a.padding == Padding::listed && !layer.attributes.has("output_shape")) {
      window.before[at] = a.pads.empty() ? 0 : a.pads[axis];
    } else if (total > 0) {
      window.before[at] = a.padding == Padding::same_upper ? total / 2 : total - total / 2;
    }
    window.after[at] = cut - window.before[at];
  }
  return window;
}

}  // namespace skerry::offload

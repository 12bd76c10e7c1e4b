#include "core/ops/common/window_attributes.h"

namespace skerry::ops {
namespace {

/// Far above real use, and low enough that no arithmetic on a window overflows.
constexpr Index largest_setting = Index{1} << 24;

Ints bounded(const Attributes& attributes, std::string_view name, Index least) {
  Ints values = attributes.ints(name);
  for (const Index value : values) {
    require(value >= least && value <= largest_setting,
            "'{}' is {}, but each should be from {} to {}", name, values, least, largest_setting);
  }
  return values;
}

}  // namespace

WindowAttributes::WindowAttributes(const Attributes& a)
    : kernel(bounded(a, "kernel_shape", 1)),
      strides(bounded(a, "strides", 1)),
      dilations(bounded(a, "dilations", 1)),
      pads(bounded(a, "pads", 0)),
      padding(a.text("auto_pad", "").empty()
                  ? Padding::listed
                  : Padding(a.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}))),
      ceil_mode(a.flag("ceil_mode")) {}

void WindowAttributes::check_rank(int rank) const {
  const auto check = [&](const Ints& list, std::string_view name, int length) {
    require(list.empty() || std::ssize(list) == length,
            "'{}' is {}, but the input has {} spatial axes", name, list, rank);
  };
  check(kernel, "kernel_shape", rank);
  check(strides, "strides", rank);
  check(dilations, "dilations", rank);
  check(pads, "pads", 2 * rank);
}

WindowAxis WindowAttributes::along(int axis, int rank, Index size, Index taps) const {
  require(taps > 0, "the kernel is empty");
  WindowAxis s{size, taps, strides.empty() ? 1 : strides[axis],
               dilations.empty() ? 1 : dilations[axis]};
  if (padding == Padding::same_upper || padding == Padding::same_lower) {
    s.out = divide_up(size, s.stride);
    const Index total = std::max<Index>((s.out - 1) * s.stride + reach(s) - size, 0);
    s.pad_begin = padding == Padding::same_upper ? total / 2 : total - total / 2;
    s.pad_end = total - s.pad_begin;
    return s;
  }
  if (padding == Padding::listed && !pads.empty()) {
    s.pad_begin = pads[axis];
    s.pad_end = pads[axis + rank];
  }
  const bool rounds_up = ceil_mode && padding == Padding::listed;
  const Index room = size + s.pad_begin + s.pad_end - reach(s) + (rounds_up ? s.stride - 1 : 0);
  require(room >= 0, "the window spans {} pixels, but the padded input has only {}", reach(s),
          size + s.pad_begin + s.pad_end);
  s.out = room / s.stride + 1;
  // Rounding up may not start a window in the padding at the end.
  if (rounds_up && (s.out - 1) * s.stride >= size + s.pad_begin) --s.out;
  return s;
}

Window WindowAttributes::window(std::span<const Dim> sizes, std::span<const Dim> taps) const {
  const int rank = static_cast<int>(sizes.size());
  Window window(rank);
  for (int axis = 0; axis < rank; ++axis)
    window[axis] = along(axis, rank, sizes[axis].value(), taps[axis].value());
  return window;
}

Dims WindowAttributes::output(std::span<const Dim> sizes, std::span<const Dim> taps) const {
  const int rank = static_cast<int>(sizes.size());
  check_rank(rank);
  Dims out(rank);
  for (int axis = 0; axis < rank; ++axis) {
    require(kernel.empty() || !taps[axis].conflicts(kernel[axis]),
            "'kernel_shape' is {}, which does not match the weights", kernel);
    if (sizes[axis].known() && taps[axis].known()) {
      out[axis] = along(axis, rank, sizes[axis].value(), taps[axis].value()).out;
    }
  }
  return out;
}

Ints covering_pads(const Window& window) {
  Ints pads;
  for (const WindowAxis& s : window) pads.push_back(s.pad_begin);
  for (const WindowAxis& s : window)
    pads.push_back(std::max<Index>((s.out - 1) * s.stride + reach(s) - s.pad_begin - s.size, 0));
  return pads;
}

}  // namespace skerry::ops

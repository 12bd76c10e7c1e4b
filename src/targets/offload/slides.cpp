#include "targets/offload/slides.h"

namespace skerry::offload {

cpu::WindowAxis slide_of(const Window& window, int axis) {
  return {.size = window.input[axis],
          .kernel = window.kernel[axis],
          .stride = window.stride[axis],
          .dilation = window.dilation[axis],
          .pad_begin = window.before[axis],
          .pad_end = window.after[axis],
          .out = window.output[axis]};
}

Ints divisors_along(const Layer& average, int axis) {
  cpu::WindowAxis counted = slide_of(window_of(average), axis);
  if (average.attributes.flag("count_include_pad")) {
    counted.size += counted.pad_begin + counted.pad_end;
    counted.pad_begin = 0;
  }
  Ints divisors(counted.out);
  for (Index i = 0; i < counted.out; ++i) divisors[i] = taps_inside(counted, i).count;
  return divisors;
}

}  // namespace skerry::offload

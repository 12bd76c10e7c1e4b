#include "targets/cortex_m/compiler/plan/schedule.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace skerry::cortex_m {
namespace {

/// The input pixel under the first or the last tap of an output, clamped to the image.
Index pixel_at(const ImageGeometry& image, Index out, bool last_tap) {
  const auto along = [&](const WindowAxis& s, Index position) {
    const Index start = position * s.stride - s.pad_begin;
    return std::clamp<Index>(start + (last_tap ? reach(s) - 1 : 0), 0, s.size - 1);
  };
  return along(image.y, out / image.x.out) * image.x.size + along(image.x, out % image.x.out);
}

/// Finds the overlaps of output and input that are unsafe in both directions. Running forward, each
/// block of outputs must end before the first byte that it reads. Running backward, it must start
/// after the last.
OverlapHazard hazard_of(const ImageGeometry& image) {
  OverlapHazard hazard = {std::numeric_limits<Index>::max(), std::numeric_limits<Index>::min()};
  const Index in_pixel = image.in_step * image.in_size;
  const Index out_pixel = image.out_step * image.out_size;
  for (Index out = 0; out < image.out_pixels(); ++out) {
    const Index first = out / image.block * image.block;
    const Index end = std::min(first + image.block, image.out_pixels());
    hazard.low = std::min(hazard.low, pixel_at(image, out, false) * in_pixel - end * out_pixel);
    hazard.high =
        std::max(hazard.high, (pixel_at(image, out, true) + 1) * in_pixel - first * out_pixel);
  }
  return hazard;
}

void reach_over(BufferRef& operand, Index pixels, Index step, Index channels, Index size) {
  operand.begin = operand.offset;
  operand.end = operand.offset + ((pixels - 1) * step + channels) * size;
}

}  // namespace

void Step::measure() {
  const ImageGeometry& i = *image;
  reach_over(out, i.out_pixels(), i.out_step, i.filters, i.out_size);
  for (BufferRef& operand : in) {
    if (operand.access != Access::any)
      reach_over(operand, i.y.size * i.x.size, i.in_step, i.channels, i.in_size);
    if (operand.access == Access::window) window_hazard = hazard_of(i);
  }
}

int StepSchedule::add_buffer(Index bytes) {
  constexpr Index most_bytes = Index{1} << 29;
  require(bytes <= most_bytes, "it has a tensor of {} bytes, and the limit is {}", bytes,
          most_bytes);
  buffers.push_back({bytes});
  return static_cast<int>(buffers.size()) - 1;
}

BufferRef StepSchedule::add_constant(std::string name, const Tensor& values) {
  const auto bytes = static_cast<Index>(values.byte_size());
  const auto is_equal = [&](const FirmwareBuffer& buffer) {
    const Tensor& other = buffer.constant;
    return other.dtype() == values.dtype() && buffer.bytes == bytes &&
           std::equal(other.bytes(), other.bytes() + bytes, values.bytes());
  };
  const auto buffer = static_cast<int>(std::ranges::find_if(buffers, is_equal) - buffers.begin());
  if (buffer == std::ssize(buffers)) buffers[add_buffer(bytes)].constant = values;
  return {std::move(name), buffer, 0, 0, bytes};
}

bool StepSchedule::is_whole(const BufferRef& operand) const {
  return operand.offset == 0 && operand.begin == 0 && operand.end == buffers[operand.buffer].bytes;
}

Index StepSchedule::macs() const {
  Index total = 0;
  for (const Step& step : steps) total += step.macs;
  return total;
}

Argument argument(std::string name, const Ints& values) {
  Argument result{std::move(name)};
  for (const Index value : values) {
    require(std::in_range<std::int32_t>(value), "its '{}' of {} does not fit 32 bits", result.name,
            value);
    result.words.emplace_back(static_cast<std::int32_t>(value));
  }
  return result;
}

}  // namespace skerry::cortex_m

#pragma once

// A model on its way to a plan: steps over buffers that have no place yet.

#include <optional>

#include "core/base/geometry/window.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

struct Buffer {
  Index bytes = 0;
  Tensor constant;  ///< If it has a value, the buffer is in flash
};

/// How a step goes through an input, which decides how far its output may overlap that.
enum class Access {
  any,
  stream,  ///< Element by element, in step with the output
  window,  ///< As the step's `image` says
};

/// A pointer `offset` bytes into a buffer, through which the bytes `begin` to `end` are reached.
struct BufferRef {
  std::string name;
  int buffer = -1;
  Index offset = 0;
  Index begin = 0;
  Index end = 0;
  Access access = Access::any;
};

/// The geometry of a step that makes one channels-last image from others, a pixel at a time.
struct ImageGeometry {
  WindowAxis y;
  WindowAxis x;
  Index channels = 1;
  Index filters = 1;
  Index in_step = channels;  ///< Elements from one pixel to the next
  Index out_step = filters;
  Index in_size = 1;  ///< Of an element, in bytes
  Index out_size = 1;
  Index block = 1;  ///< The pixels that are computed at once

  Index taps() const { return y.kernel * x.kernel; }
  Index out_pixels() const { return y.out * x.out; }
  bool is_padded() const { return y.pad_begin + y.pad_end + x.pad_begin + x.pad_end > 0; }
};

/// Of a layer from int8 to int8, until they are packed. A result is `out_zero` plus
/// `(sum of (x - in_zero) * weight + bias) * multiplier / 2^32`.
struct Int8Filters {
  std::vector<std::vector<std::int8_t>> weights;  ///< Each by tap, and then by channel
  Ints biases;
  Ints multipliers;
  int in_zero = 0;
  int out_zero = 0;
};

/// The output may not start more than `low` and less than `high` bytes after an input.
struct OverlapHazard {
  Index low = 0;
  Index high = 0;
};

struct Step {
  std::string name;
  std::string label;
  std::string kernel;
  BufferRef out;
  std::vector<BufferRef> in;
  std::vector<Argument> arguments;  ///< Those that do not follow from `image`
  std::optional<Index> scratch_bytes;
  Index macs = 0;

  std::optional<ImageGeometry> image;
  OverlapHazard window_hazard;
  std::shared_ptr<const Int8Filters> filters;
  bool is_band = false;

  /// After a change to `image`: sets how far the operands reach, and the hazard.
  void measure();
};

struct StepSchedule {
  /// A port, whose offset is within that buffer.
  struct PortBuffer {
    Port port;
    int buffer;
  };
  std::vector<PortBuffer> inputs;
  std::vector<PortBuffer> outputs;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;

  int add_buffer(Index bytes);

  /// All of a constant. Equal ones share their buffer.
  BufferRef add_constant(std::string name, const Tensor& values);

  bool in_flash(int buffer) const { return buffers[buffer].constant.has_value(); }
  bool is_whole(const BufferRef& operand) const;
  Index macs() const;
};

Argument argument(std::string name, const Ints& values);

/// Gives each step's `filters` to its kernel, in the order that suits the extension.
void pack_filters(StepSchedule& schedule, Extension extension);

/// Removes the channels of int8 layers that are constant or that nothing reads. Gives their number.
Index remove_dead_channels(StepSchedule& schedule);

}  // namespace skerry::cortex_m

#pragma once

// The compiler's working form of a model: a list of steps over buffers that have no addresses yet.

#include <optional>

#include "core/base/geometry/window.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {

struct FirmwareBuffer {
  Index bytes = 0;
  Tensor constant;  ///< If it has a value, the buffer is in flash
};

/// The order in which a step reads an input. It decides how far the output may overlap that input.
enum class Access {
  any,
  stream,  ///< Element by element, in step with the output
  window,  ///< Through the sliding window of the step's `image`
};

/// A kernel's pointer, `offset` bytes into a buffer. The kernel touches the bytes from `begin` to
/// `end`.
struct BufferRef {
  std::string name;
  int buffer = -1;
  Index offset = 0;
  Index begin = 0;
  Index end = 0;
  Access access = Access::any;
};

/// The geometry of a step that computes a channels-last image a pixel at a time.
struct ImageGeometry {
  WindowAxis y;
  WindowAxis x;
  Index channels = 1;
  Index filters = 1;
  Index in_step = channels;  ///< Elements from one pixel to the next
  Index out_step = filters;
  Index in_size = 1;  ///< The bytes of one element
  Index out_size = 1;
  Index block = 1;  ///< How many pixels are computed at once

  Index taps() const { return y.kernel * x.kernel; }
  Index out_pixels() const { return y.out * x.out; }
  bool is_padded() const { return y.pad_begin + y.pad_end + x.pad_begin + x.pad_end > 0; }
};

/// The parameters of a layer from int8 to int8, before packing. A result is `out_zero` plus `(sum
/// of (x - in_zero) * weight + bias) * multiplier / 2^32`.
struct Int8Filters {
  std::vector<std::vector<std::int8_t>> weights;  ///< For each filter, by tap and channel
  Ints biases;
  Ints multipliers;
  int in_zero = 0;
  int out_zero = 0;
};

/// The output's address minus the input's must not lie strictly between `low` and `high`.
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

  /// Recomputes the bytes that each operand touches, and `window_hazard`. Call it after changing
  /// `image`.
  void measure();
};

struct StepSchedule {
  /// An input or an output. The port's offset counts from the start of `buffer`.
  struct PortBuffer {
    Port port;
    int buffer;
  };
  std::vector<PortBuffer> inputs;
  std::vector<PortBuffer> outputs;
  std::vector<FirmwareBuffer> buffers;
  std::vector<Step> steps;

  int add_buffer(Index bytes);

  /// Adds a constant to flash, or reuses an equal one, and refers to all of it.
  BufferRef add_constant(std::string name, const Tensor& values);

  bool in_flash(int buffer) const { return buffers[buffer].constant.has_value(); }
  bool is_whole(const BufferRef& operand) const;
  Index macs() const;
};

Argument argument(std::string name, const Ints& values);

/// Turns each step's `filters` into constants and arguments, in the order that suits the extension.
void pack_filters(StepSchedule& schedule, Extension extension);

/// Removes the channels of int8 layers that are constant or that nothing reads, and returns how
/// many.
Index remove_dead_channels(StepSchedule& schedule);

/// A few large images usually set the peak of memory. This runs the layers around that peak a band
/// of lines at a time, so that the images between them never exist whole. The price is that lines
/// which two bands need are computed twice.
///
/// Given `most_bytes` for the arena, it returns the least extra work that fits, or else the
/// smallest arena that it finds. Otherwise it uses bands only if they save a quarter of the arena
/// and 4 KiB, for at most a tenth more multiply-adds.
StepSchedule with_bands(const StepSchedule& schedule, std::optional<Index> most_bytes);

/// Where the buffers of a schedule lie in RAM.
struct Arena {
  /// A buffer or a step's scratch memory, with the steps in which it is needed.
  struct Block {
    Index offset = 0;
    Index bytes = 0;  ///< 0 for constants and unused buffers
    int first = 0;
    int last = 0;
  };
  std::vector<Block> buffers;
  std::vector<Block> scratch;  ///< One for each step
  Index bytes = 0;             ///< Includes `spare_bytes`

  /// The number of bytes in use during each step.
  Ints use() const;
};

enum class Effort {
  apart,  ///< No memory is reused
  quick,
  thorough,  ///< Never larger than `quick`
};

/// Lays the buffers out in as little RAM as it can find. Unlike the host's planner, it lets an
/// output overwrite the part of an input that the step has finished reading. A step over an image
/// then runs forward or backward, whichever keeps it ahead of its own writes.
Arena place_buffers(const StepSchedule& schedule, Effort effort);

/// Turns steps into calls with addresses. The plan's target and name are left unset.
FirmwarePlan link(const StepSchedule& schedule, const Arena& arena);

}  // namespace skerry::cortex_m

#pragma once

// A compiled model: calls of the kernels in src/targets/cortex_m/kernels. It is printed as C,
// stored and emulated.

#include <cstdint>
#include <numeric>
#include <variant>

#include "core/graph/quant_params.h"
#include "targets/target.h"

namespace skerry::cortex_m {

/// An input or output. The device may hold it quantized, and with its axes in another order.
struct Port {
  std::string name;
  DType model_dtype = DType::undefined;
  Shape model_shape;
  QuantParams quant;  ///< Per tensor, in int8, int16, int32 or float32
  Shape shape;
  Shape strides;     ///< For each axis of `shape`, among the model's elements
  Index offset = 0;  ///< In the arena

  Index bytes() const { return element_count(shape) * quant.element_bytes(); }
};

/// Calls `visit` with the position among the model's elements of each of the device's, in turn.
template <class Visit>
void for_each_element(const Port& port, const Visit& visit) {
  Shape index(port.shape.size());
  do {
    visit(std::inner_product(index.begin(), index.end(), port.strides.begin(), Index{}));
  } while (skerry::advance(index, port.shape));
}

inline constexpr Index pixel_values = 256;

/// How pictures of bytes become an input.
struct PixelInput {
  int number = 0;  ///< Of the input
  Index height = 0;
  Index width = 0;
  Index channels = 0;      ///< 1 or 3
  bool is_planar = false;  ///< In the model's own order, a channel comes whole before the next
  bool is_bgr = false;
  float scale = 1;
  Floats mean;  ///< For each channel
  Floats deviation;
  std::string description;

  /// What the device stores for each value of a pixel: a row for each channel, or one for all.
  Tensor table;
};

using Word = std::variant<std::int32_t, float>;

/// A member of a kernel's arguments. Several words are an array or a struct.
struct Argument {
  std::string name;
  std::vector<Word> words;
};

struct Pointer {
  std::string name;
  int constant = -1;  ///< Negative for the arena
  Index offset = 0;   ///< In bytes
};

/// The kernel's struct has `pointers` and then `arguments`, in order.
struct Call {
  std::string name;   ///< Of the model's node
  std::string label;  ///< Such as "Conv+Relu"
  std::string kernel;
  Index macs = 0;
  std::vector<Pointer> pointers;
  std::vector<Argument> arguments;

  /// Only a Gather can, and only with indices that are not constant.
  bool can_fail() const { return kernel == "take" && pointers.back().constant < 0; }
};

struct FirmwarePlan {
  const Target* target = nullptr;
  std::string name;  ///< An identifier, which starts every name in the code
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Call> calls;
  std::vector<Tensor> constants;
  Index arena_bytes = 0;  ///< With `spare_bytes`

  // These two are only printed. A folder has them in its model's metadata, and not in plan.json.
  std::vector<PixelInput> pixel_inputs;
  Strings labels;
};

/// Kernels load whole registers, and so may read this far past a tensor.
inline constexpr Index spare_bytes = 16;

}  // namespace skerry::cortex_m

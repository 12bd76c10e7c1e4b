#pragma once

// A model compiled for a microcontroller is a list of kernel calls. This one plan is printed as C,
// stored in plan.json, and run by the emulator.

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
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
  Shape strides;     ///< The step in the model's order for each axis of `shape`
  Index offset = 0;  ///< In the arena

  Index bytes() const { return element_count(shape) * quant.element_bytes(); }
};

/// Calls `visit` with the position that `port.strides` give each element of `port.shape`. For a
/// `Port`, it goes in the device's order and gives positions in the model's.
void for_each_element(const auto& port, const auto& visit) {
  Shape index(port.shape.size());
  do {
    visit(std::inner_product(index.begin(), index.end(), port.strides.begin(), Index{}));
  } while (skerry::advance(index, port.shape));
}

inline constexpr Index pixel_values = 256;

/// How the firmware converts a picture of bytes into an input.
struct PixelInput {
  int number = 0;  ///< Which input it is
  Index height = 0;
  Index width = 0;
  Index channels = 0;      ///< 1 or 3
  bool is_planar = false;  ///< The model takes whole channels, one after another
  bool is_bgr = false;
  float scale = 1;
  Floats mean;  ///< For each channel
  Floats deviation;
  std::string description;

  /// Maps each value of a pixel to what the device stores. It has a row for each channel, or one
  /// row for all.
  Tensor table;
};

using Word = std::variant<std::int32_t, float>;

/// One member of a kernel's argument struct. An array or a nested struct has several words.
struct Argument {
  std::string name;
  std::vector<Word> words;
};

struct Pointer {
  std::string name;
  int constant = -1;  ///< An index into the plan's constants, or -1 for the arena
  Index offset = 0;   ///< In bytes
};

/// A call of one kernel. Its argument struct holds `pointers` and then `arguments`, in that order.
struct Call {
  std::string name;   ///< The name of the model's node
  std::string label;  ///< Such as "Conv+Relu"
  std::string kernel;
  Index macs = 0;
  std::vector<Pointer> pointers;
  std::vector<Argument> arguments;

  /// Only a Gather whose indices are computed at run time can fail.
  bool can_fail() const { return kernel == "take" && pointers.back().constant < 0; }
};

struct FirmwarePlan {
  const Target* target = nullptr;
  std::string name;  ///< The prefix of every name in the generated code
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Call> calls;
  std::vector<Tensor> constants;
  Index arena_bytes = 0;  ///< Includes `spare_bytes`

  // These two are only printed as C. A folder keeps them in its model's metadata, not in plan.json.
  std::vector<PixelInput> pixel_inputs;
  Strings labels;
};

/// Kernels load whole registers, and so may read this far past a tensor.
inline constexpr Index spare_bytes = 16;

// plan.json holds the whole plan, so that a later Skerry emulates what was compiled, and not what
// it would compile itself.

std::string plan_text(const FirmwarePlan& plan);
FirmwarePlan plan_from(const Target& target, const nlohmann::ordered_json& json);

}  // namespace skerry::cortex_m

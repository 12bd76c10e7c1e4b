#pragma once

// A compiled model: calls of the kernels in src/micro. It is printed as C, stored and emulated.

#include <cstdint>
#include <variant>

#include "graph/attributes.h"
#include "targets/target.h"

namespace skerry::cortex_m {

/// How a device holds a value. An integer stands for `(integer - zero) * scale`.
struct Coding {
  DType dtype = DType::f32;  ///< int8, int16, int32 or float32
  int zero = 0;
  float scale = 1;

  bool operator==(const Coding&) const = default;
  Index size() const { return static_cast<Index>(size_of(dtype)); }
};

/// An input or output. The device may hold it quantized, and with its axes in another order.
struct Port {
  std::string name;
  DType model_dtype = DType::undefined;
  Shape model_shape;
  Coding coding;
  Shape shape;
  Shape strides;     ///< For each axis of `shape`, among the model's elements
  Index offset = 0;  ///< In the arena

  Index bytes() const { return element_count(shape) * coding.size(); }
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

struct Plan {
  const Target* target = nullptr;
  std::string name;  ///< An identifier, which starts every name in the code
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Call> calls;
  std::vector<Tensor> constants;
  Index arena_bytes = 0;  ///< With `spare_bytes`
};

/// Kernels load whole registers, and so may read this far past a tensor.
inline constexpr Index spare_bytes = 16;

}  // namespace skerry::cortex_m

#pragma once

#include "base/dtype.h"
#include "graph/dim.h"

namespace skerry {

/// Tensors up to this size may hold shape arithmetic, and so have their elements tracked.
inline constexpr Index max_tracked_elements = 2 * max_rank;

/// What is known of a value before it is computed.
struct Type {
  DType dtype = DType::undefined;  ///< `undefined` if not known
  std::optional<Dims> dims;        ///< Absent if even the rank is not known
  std::optional<Dims> elements;    ///< Of a small int64 tensor that holds sizes

  bool concrete() const { return dtype != DType::undefined && dims && all_known(*dims); }

  /// Negative if not known.
  int rank() const { return dims ? static_cast<int>(dims->size()) : -1; }
};

/// Without its elements.
Type type_of(const Tensor& tensor);

/// What holds for a value that has either type.
Type either(const Type& a, const Type& b);

/// Such as "float32 [?, 3, 224, 224]".
std::string to_string(const Type& type);

}  // namespace skerry

#pragma once

#include "core/base/dtype.h"
#include "core/graph/dim.h"

namespace skerry {

/// Tensors up to this size may hold shape arithmetic, and so have their elements tracked.
inline constexpr Index max_tracked_elements = 2 * max_rank;

/// What is known of a value before it is computed.
struct Type {
  DType dtype = DType::undefined;  ///< `undefined` if not known
  std::optional<Dims> dims;        ///< Absent if even the rank is not known
  std::optional<Dims> elements;    ///< Of a small int64 tensor that holds sizes

  std::shared_ptr<const Type> item;  ///< Of a sequence: what holds for each of its tensors
  bool no_items = false;             ///< Of a sequence: it is empty

  bool concrete() const { return dtype != DType::undefined && dims && all_known(*dims); }

  /// Negative if not known.
  int rank() const { return dims ? static_cast<int>(dims->size()) : -1; }
};

/// Without its elements.
Type type_of(const Tensor& tensor);

Type sequence_of(const Type& item);
Type item_of(const Type& sequence);

/// What holds for a value that has either type.
Type either(const Type& a, const Type& b);

/// Such as "float32 [?, 3, 224, 224]".
std::string to_string(const Type& type);

}  // namespace skerry

#pragma once

#include <filesystem>
#include <string>

#include "core/base/shape.h"
#include "core/platform/files/blob.h"

namespace skerry {

/// What the header of an array file says.
struct ArrayHeader {
  enum class Text { none, bytes, utf32 };

  DType dtype = DType::undefined;
  Shape shape;
  std::size_t item_size = 0;  ///< In the file
  std::size_t offset = 0;     ///< Of the first element
  bool big_endian = false;
  bool column_major = false;
  Text text = Text::none;  ///< How strings are stored, each padded with zeros to `item_size`

  std::size_t file_size() const { return offset + element_count(shape) * item_size; }
};

/// An array in a file, decoded a part at a time.
class Array {
 public:
  /// Throws unless `file` has the size that `header` implies.
  Array(ArrayHeader header, const Blob& file);
  explicit Array(const Tensor& tensor);

  DType dtype() const { return header_.dtype; }
  const Shape& shape() const { return header_.shape; }
  const Blob& storage() const { return elements_; }

  /// A copy of as many elements as fill `shape`, from number `first` on in row-major order.
  Tensor read(Index first, Shape shape) const;

 private:
  ArrayHeader header_;
  Blob elements_;
};

/// IDX is the format of MNIST and its kin.
bool is_idx(ByteSpan bytes);

/// Reads the header, from the first bytes of an IDX file or from all of them.
ArrayHeader parse_idx_header(ByteSpan bytes);

bool is_npy(ByteSpan bytes);

/// Reads the header, from the first bytes of a `.npy` file or from all of them.
ArrayHeader parse_npy_header(ByteSpan bytes);

/// Writes a `.npy` file, whole or not at all. Number types that NumPy lacks are widened.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

/// For writing an array piece by piece: the type that `dtype` is stored as, and the header that
/// precedes the elements.
DType npy_dtype(DType dtype);
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace skerry

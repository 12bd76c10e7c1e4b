#pragma once

#include <filesystem>
#include <string>

#include "tools/data/arrays/array.h"

namespace skerry {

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

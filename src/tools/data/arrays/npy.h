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

/// To write an array of numbers piece by piece: the type that stands for `dtype` in the file, and
/// the bytes before the elements.
DType npy_dtype(DType dtype);
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace skerry

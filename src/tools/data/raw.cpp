#include "tools/data/raw.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "tools/data/files/data_file.h"

namespace skerry {

Array open_raw(const Blob& file, const ValueInfo& input, Unit unit) {
  reject_placeholder(file.bytes());
  require(input.dtype != DType::string,
          "a raw file cannot hold the strings of the input '{}'; save them as .npy", input.name);
  Shape shape = input.shape ? declared_sizes(input) : Shape();
  const bool by_rows = !shape.empty() && (unit == Unit::row || shape[0] < 0 || shape[0] == 1);
  if (by_rows) shape[0] = 1;
  require(input.shape && std::ranges::all_of(shape, [](Index size) { return size > 0; }),
          "a raw file has no shape, and the model's input '{}' is {}; give --shape {}=SIZES, with "
          "sizes such as 1x3x224x224",
          input.name, type_text(input), input.name);

  const std::size_t sample_bytes = element_count(shape) * size_of(input.dtype);
  require(file.size() % sample_bytes == 0,
          "it has {} bytes, which is no multiple of the {} bytes of one sample of the input '{}' "
          "({} {}); check the type and shape that it was saved with",
          file.size(), sample_bytes, input.name, input.dtype, shape);
  const auto count = static_cast<Index>(file.size() / sample_bytes);
  if (by_rows) {
    shape[0] = count;
  } else if (count > 1) {
    shape.insert(shape.begin(), count);
  }
  return {{input.dtype, std::move(shape), size_of(input.dtype)}, file};
}

}  // namespace skerry

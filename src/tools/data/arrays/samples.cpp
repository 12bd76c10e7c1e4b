#include "tools/data/arrays/samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/convert.h"
#include "core/base/dtype.h"
#include "core/base/mapped.h"

namespace skerry {
namespace {

using Sizes = std::span<const Index>;

bool matches(Sizes shape, Sizes declared) {
  return std::ranges::equal(shape, declared, [](Index a, Index b) { return b < 0 || a == b; });
}

/// Whether `shape` can be reshaped to `declared` without ambiguity: they differ only in axes of
/// size 1, or one is a matrix and the other is that matrix flattened. With three axes or more, the
/// order of the axes would be a guess.
bool reshapes(Sizes shape, Sizes declared) {
  if (std::ranges::any_of(declared, [](Index size) { return size < 0; })) return false;
  const Shape a = without_ones(shape);
  const Shape b = without_ones(declared);
  return a == b || (a.size() + b.size() == 3 && element_count(a) == element_count(b));
}

std::optional<SampleSplit> into_rows(Sizes shape, Sizes row) {
  const auto rows_of = [](Index count, Sizes sizes) {
    SampleSplit split{count, {1}};
    split.sample.insert(split.sample.end(), sizes.begin(), sizes.end());
    return split;
  };
  if (!shape.empty() && matches(shape.subspan(1), row)) return rows_of(shape[0], shape.subspan(1));
  if (matches(shape, row)) return rows_of(1, shape);
  if (shape.size() > 1 && matches(shape.subspan(2), row)) {
    return rows_of(shape[0] * shape[1], shape.subspan(2));
  }
  if (!shape.empty() && reshapes(shape.subspan(1), row)) return rows_of(shape[0], row);
  if (reshapes(shape, row)) return rows_of(1, row);
  return {};
}

}  // namespace

Shape without_ones(std::span<const Index> sizes) {
  Shape rest(sizes.begin(), sizes.end());
  std::erase(rest, 1);
  return rest;
}

Shape declared_sizes(const ValueInfo& input) { return mapped(*input.shape, &Dimension::size); }

Index first_size(const ValueInfo& value) {
  if (value.sequence) return 0;
  if (!value.shape) return -1;
  return value.shape->empty() ? 0 : std::max<Index>(value.shape->front().size, -1);
}

bool fits(const Shape& shape, const ValueInfo& input) {
  return !input.shape || matches(shape, declared_sizes(input));
}

std::optional<SampleSplit> split_into_samples(const Shape& shape, const ValueInfo& input,
                                              SampleUnit unit) {
  if (unit == SampleUnit::tensor && fits(shape, input)) return SampleSplit{1, shape};
  if (!input.shape) {
    return shape.empty() ? SampleSplit{1, shape} : into_rows(shape, Sizes(shape).subspan(1));
  }
  const Shape declared = declared_sizes(input);
  const bool takes_a_row = !declared.empty() && (declared[0] < 0 || declared[0] == 1);
  if (unit == SampleUnit::tensor && !shape.empty() && matches(Sizes(shape).subspan(1), declared)) {
    return SampleSplit{shape[0], Shape(shape.begin() + 1, shape.end())};
  }
  if (declared.empty() || (unit == SampleUnit::tensor && !takes_a_row)) return {};
  return into_rows(shape, Sizes(declared).subspan(1));
}

Tensor transposed(const Tensor& matrix) {
  const Index rows = matrix.shape()[0];
  const Index columns = matrix.shape()[1];
  Tensor result(matrix.dtype(), {columns, rows});
  visit_width(matrix.dtype(), [&]<class T>(T) {
    const T* in = reinterpret_cast<const T*>(matrix.bytes());
    T* out = reinterpret_cast<T*>(result.bytes());
    for (Index y = 0; y < rows; ++y) {
      for (Index x = 0; x < columns; ++x) out[x * rows + y] = *in++;
    }
  });
  return result;
}

std::optional<Tensor> converted_safely(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  if (tensor.dtype() == DType::string || dtype == DType::string) return {};
  Tensor result = converted(tensor, dtype);
  const std::vector<double> before = to_doubles(tensor);
  const std::vector<double> after = to_doubles(result);
  const bool rounds = is_float(tensor.dtype()) && is_float(dtype) && bits_of(dtype) >= 16;
  const auto same = [&](double a, double b) {
    return rounds ? std::isfinite(a) == std::isfinite(b) : a == b;
  };
  if (!std::ranges::equal(before, after, same)) return {};
  // A double does not tell large integers apart.
  if (is_integer(tensor.dtype()) && bits_of(tensor.dtype()) == 64 && tensor.size() > 0 &&
      std::memcmp(converted(result, tensor.dtype()).bytes(), tensor.bytes(), tensor.byte_size()) !=
          0) {
    return {};
  }
  return result;
}

}  // namespace skerry

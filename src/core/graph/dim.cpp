#include "core/graph/dim.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "core/base/text.h"

namespace skerry {

Dim Dim::fresh_symbol() {
  static std::atomic<Index> count = 0;
  Dim symbol(++count);
  symbol.kind_ = Kind::symbol;
  return symbol;
}

Dim operator+(Dim a, Dim b) {
  if (!a.known() || !b.known()) return a == 0 ? b : b == 0 ? a : Dim();
  Index sum = 0;
  require(!__builtin_add_overflow(a.value(), b.value(), &sum), "{} + {} is too large", a, b);
  return sum;
}

Dim operator-(Dim a, Dim b) {
  if (!a.known() || !b.known()) return b == 0 ? a : Dim();
  Index rest = 0;
  require(!__builtin_sub_overflow(a.value(), b.value(), &rest), "{} - {} is too large", a, b);
  return rest;
}

Dim operator*(Dim a, Dim b) {
  if (!a.known() || !b.known()) return a == 1 ? b : b == 1 ? a : Dim();
  Index result = 0;
  require(!__builtin_mul_overflow(a.value(), b.value(), &result), "{} * {} is too large", a, b);
  return result;
}

Dim operator/(Dim a, Dim b) {
  if (!a.known() || !b.known()) return b == 1 ? a : Dim();
  require(b != 0, "cannot divide {} by zero", a);
  return b == -1 ? 0 - a : Dim(a.value() / b.value());
}

bool all_known(const Dims& dims) { return std::ranges::all_of(dims, &Dim::known); }

Shape to_shape(const Dims& dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::value);
  return shape;
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim dim : dims) result = result * dim;
  return result;
}

bool conflict(const Dims& a, const Dims& b) {
  return !std::ranges::equal(a, b, [](Dim x, Dim y) { return !x.conflicts(y); });
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (std::size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const Dim x = a[a.size() - i];
    const Dim y = b[b.size() - i];
    require(x == 1 || y == 1 || !x.conflicts(y), "the shapes {} and {} do not broadcast", a, b);
    result[result.size() - i] = x == 1                          ? y
                                : y == 1 || x == y || x.known() ? x
                                : y.known()                     ? y
                                                                : Dim();
  }
  return result;
}

std::string to_string(const Dims& dims) {
  std::vector<std::string> parts;
  for (const Dim dim : dims) parts.push_back(format("{}", dim));
  return "[" + join(parts) + "]";
}

}  // namespace skerry

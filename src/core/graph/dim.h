#pragma once

#include <optional>
#include <vector>

#include "core/base/shape.h"

namespace skerry {

/// Thrown where a fact is asked for before it is known. Whoever catches it asks again once the
/// shapes, or the values, are concrete. It never reaches a user.
struct NotYetKnown {};

/// A size, or an element of a shape computation: a number, a symbol or unknown. Two equal symbols
/// are the same number in every run. There is no algebra: arithmetic on a symbol is unknown.
class Dim {
 public:
  constexpr Dim() = default;
  constexpr Dim(Index number) : kind_(Kind::number), value_(number) {}

  /// A symbol that differs from all others.
  static Dim fresh_symbol();

  bool known() const { return kind_ == Kind::number; }
  bool is_symbol() const { return kind_ == Kind::symbol; }

  /// Throws `NotYetKnown` unless `known()`.
  Index value() const {
    if (!known()) throw NotYetKnown();
    return value_;
  }
  Index value_or(Index fallback) const { return known() ? value_ : fallback; }

  /// The number, or what tells a symbol from all others.
  Index identity() const { return value_; }

  /// Whether the two are equal in every run. So `!=` means "may differ": to find a fault, use
  /// `conflicts`.
  bool operator==(const Dim& other) const {
    return kind_ != Kind::unknown && kind_ == other.kind_ && value_ == other.value_;
  }

  /// Whether the two differ in every run.
  bool conflicts(Dim other) const { return known() && other.known() && value_ != other.value_; }

 private:
  enum class Kind { unknown, number, symbol };
  Kind kind_ = Kind::unknown;
  Index value_ = 0;
};

/// These throw `Error` on overflow and on division by zero. Division rounds toward zero.
Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator/(Dim a, Dim b);

using Dims = std::vector<Dim>;

inline Dims to_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }
bool all_known(const Dims& dims);

/// Throws `NotYetKnown` unless `all_known(dims)`.
Shape to_shape(const Dims& dims);

Dim product(std::span<const Dim> dims);

/// Whether the two differ in every run.
bool conflict(const Dims& a, const Dims& b);

/// The result of NumPy's broadcasting. Throws if the two cannot broadcast.
Dims broadcast(const Dims& a, const Dims& b);

std::string to_string(const Dims& dims);

}  // namespace skerry

template <>
struct fmt::formatter<skerry::Dim> : skerry::FormatAsText<fmt::formatter<skerry::Dim>> {
  static std::string of(skerry::Dim dim) { return dim.known() ? std::to_string(dim.value()) : "?"; }
};

template <>
struct fmt::formatter<skerry::Dims> : skerry::FormatAsText<fmt::formatter<skerry::Dims>> {
  static std::string of(const skerry::Dims& dims) { return skerry::to_string(dims); }
};

#pragma once

#include <concepts>

#include "core/ops/checks.h"

namespace skerry::ops {

/// What passes may assume about an operator.
enum Traits : unsigned {
  no_traits = 0,
  /// Each output element comes from the same position of the inputs, after broadcasting.
  elementwise = 1U << 0,
  /// Takes half-precision inputs as they are. Other operators get them as float32, and their
  /// float32 outputs are rounded back.
  keeps_half = 1U << 1,
  /// Gives other results on each run, and so is never folded or merged.
  random = 1U << 2,
  /// Its kernel reads inputs at any alignment, so weights need no copy out of the model's file.
  reads_unaligned = 1U << 3,
  /// A composite that is expanded only after autodiff. One with a gradient gets this by itself.
  whole_in_training = 1U << 4,
  /// It may have no kernel until a back end has lowered it, and so is not folded before that.
  never_folded = 1U << 5,

  /// An output may be an input with more rows, and its kernel then calls `Binding::continue_cache`.
  appends = 1U << 6,
};

constexpr Traits operator|(Traits a, Traits b) { return Traits(unsigned{a} | unsigned{b}); }

/// The first `least` inputs must be given; the rest, up to `most`, are optional.
struct Arity {
  int least;
  int most = least;
};

inline constexpr int any_number = 1 << 30;

enum class Form { primitive, composite, eager };

/// One line of a family's table.
struct Definition {
  std::string_view name;
  Arity inputs;  ///< In the newest opset, without captures
  Traits traits;
  Form form;
  std::unique_ptr<const Operator> (*make)(const Node&);
  Vars (*upgrade)(Expansion&);  ///< May be null

  bool is(Traits trait) const { return (traits & trait) != 0; }
};

using Table = std::vector<Definition>;

/// The table entry of the operator struct `T`. Its constructor gets the attributes, or the node, or
/// neither, and then `settings`, with which one struct serves several names.
template <class T, auto... settings>
Definition define(std::string_view name, Arity inputs, Traits traits = no_traits) {
  constexpr bool expands = !std::same_as<decltype(&T::expand), decltype(&Operator::expand)>;
  constexpr bool evaluates = !std::same_as<decltype(&T::evaluate), decltype(&Operator::evaluate)>;
  constexpr Form form = expands ? Form::composite : evaluates ? Form::eager : Form::primitive;
  if (!std::same_as<decltype(&T::gradient), decltype(&Operator::gradient)>)
    traits = traits | whole_in_training;
  Definition definition{name, inputs, traits, form};
  definition.make = []([[maybe_unused]] const Node& node) -> std::unique_ptr<const Operator> {
    if constexpr (std::constructible_from<T, const Attributes&, decltype(settings)...>) {
      return std::make_unique<T>(node.attributes, settings...);
    } else if constexpr (std::constructible_from<T, const Node&, decltype(settings)...>) {
      return std::make_unique<T>(node, settings...);
    } else {
      return std::make_unique<T>(settings...);
    }
  };
  if constexpr (requires { &T::upgrade; }) definition.upgrade = &T::upgrade;
  return definition;
}

/// The table entry of a composite that has nothing but `expand`, and so needs no struct.
template <Vars (*expansion)(Expansion&)>
Definition define(std::string_view name, Arity inputs, Traits traits = no_traits) {
  struct Composite final : Operator {
    Vars expand(Expansion& io) const override { return expansion(io); }
  };
  return define<Composite>(name, inputs, traits);
}

}  // namespace skerry::ops

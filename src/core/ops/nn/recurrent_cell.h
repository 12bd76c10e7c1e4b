#pragma once

// What one step of an RNN, GRU or LSTM computes. Gates are in ONNX's order.

#include <optional>

#include "core/base/math/activation.h"
#include "core/graph/attributes.h"

namespace skerry::ops {

/// An activation of a recurrent cell.
struct GateFunction {
  using Plain = double (*)(double x, double alpha, double beta);

  double operator()(double x) const {
    return plain != nullptr ? plain(x, activation.alpha, activation.beta) : apply(activation, x);
  }

  std::string_view name;  ///< As ONNX spells it
  int parameters;         ///< How many of alpha and beta it has
  Activation activation;
  Plain plain = nullptr;  ///< Set if `Activation` lacks the function, and holds only its parameters
  Attributes given;       ///< The parameters that the model sets
};

struct Cell {
  /// Each is numbered by its gates.
  enum class Kind { rnn = 1, gru = 3, lstm = 4 };
  enum class Direction { forward, reverse, both };

  Cell(Kind kind, const Attributes& attributes);

  Index gates() const { return static_cast<Index>(kind); }
  Index directions() const { return direction == Direction::both ? 2 : 1; }
  Index functions_per_direction() const { return std::max<Index>(gates() - 1, 1); }

  /// The matrices that one direction's weights are cut into. A GRU's gates take different inputs.
  Index matrices() const { return kind == Kind::gru ? 3 : 1; }

  Kind kind;
  Direction direction;
  std::vector<GateFunction> functions;
  std::optional<float> clip;
  bool input_forget;
  bool linear_before_reset;
};

}  // namespace skerry::ops

#pragma once

// The primitives whose output elements each come from the same position of their inputs, after
// broadcasting. Where one struct serves several operators, the node's kind says which it is.

#include "core/base/convert.h"
#include "core/base/math/activation.h"
#include "core/base/math/arithmetic.h"
#include "core/ops/table.h"

namespace skerry::ops {

/// An operator that may be one of the activations that kernels can fuse.
struct Activator : Operator {
  virtual std::optional<Activation> activation(const Operands& io) const = 0;
};

/// An activation that has vector code, and so can be fused into a layer.
struct Activate final : Activator {
  Activation f;

  explicit Activate(const Node& node);

  std::optional<Activation> activation(const Operands& /*io*/) const override { return f; }
  void infer(Inference& io) const override { io.set_like(0, 0); }

  Vars gradient(Backward& io) const override;
};

struct Clip final : Activator {
  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 11, 1, {"min", "max"}); }

  std::optional<Activation> activation(const Operands& io) const override;

  void infer(Inference& io) const override {
    io.set_like(0, 0);
    io.common_dtype(0, 2);
    for (const int i : {1, 2})
      require(!io.has(i) || io.size(i) == 1, "input {} should hold one number", i);
  }

  Vars gradient(Backward& io) const override;
};

/// A function of one number that is no activation, such as Neg, Floor, Log or Sin.
struct Unary final : Operator {
  void infer(Inference& io) const override { io.set_like(0, 0); }
  Vars gradient(Backward& io) const override;
};

/// Add, Sub, Mul, Div, PRelu, Max and Min.
struct Binary final : Operator {
  Arithmetic op;

  explicit Binary(Arithmetic op) : op(op) {}

  /// Max and Min take any number of inputs, and become a chain.
  static Vars upgrade(Expansion& io);
  void infer(Inference& io) const override;
  Vars gradient(Backward& io) const override;
};

struct Pow final : Operator {
  /// Casts the exponent to the base's type, int64 or float64, so that kernels need few pairs of
  /// types.
  static Vars upgrade(Expansion& io) {
    const DType wide = is_integer(io.dtype(0)) && is_integer(io.dtype(1)) ? DType::i64 : DType::f64;
    if (io.dtype(1) == wide || (io.dtype(1) == io.dtype(0) && is_float(io.dtype(0)))) return {};
    return {call(Op::Pow, {io[0], cast(io[1], wide)})};
  }

  void infer(Inference& io) const override { infer_broadcast(io, io.dtype(0)); }

  Vars gradient(Backward& io) const override;
};

struct Mod final : Operator {
  bool like_c;

  explicit Mod(const Attributes& a) : like_c(a.flag("fmod")) {}

  void infer(Inference& io) const override { infer_broadcast(io, io.common_dtype(0, 1)); }
};

/// Equal, Greater, GreaterOrEqual, Less and LessOrEqual.
struct Comparison final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, DType::boolean);
    io.common_dtype(0, 1);
    infer_broadcast(io, DType::boolean);
  }
};

/// And, Or and Xor.
struct Logic final : Operator {
  void infer(Inference& io) const override {
    infer_broadcast(io, DType::boolean);
    require(io.common_dtype(0, 1) == DType::boolean, "the inputs should be bool");
  }
};

struct Where final : Operator {
  void infer(Inference& io) const override {
    infer_broadcast(io, io.common_dtype(1, 2));
    require(io.dtype(0) == DType::boolean, "the condition should be bool, but is {}", io.dtype(0));
  }

  Vars gradient(Backward& io) const override;
};

/// BitwiseAnd, BitwiseOr, BitwiseXor and BitShift. A shift that is negative, or as long as the
/// type, leaves only copies of the sign bit.
struct Bitwise final : Operator {
  bool shifts_left;

  explicit Bitwise(const Node& node)
      : shifts_left(node.attributes.choice("direction", {"LEFT", "RIGHT"}) == 0) {
    require(node.op != Op::BitShift || node.attributes.has("direction"),
            "the attribute 'direction' is missing");
  }

  void infer(Inference& io) const override {
    infer_broadcast(io, io.common_dtype(0, 1));
    visit_integer(io.common_dtype(0, 1), [](auto) {});
  }
};

struct BitCast final : Operator {
  DType to;

  explicit BitCast(const Attributes& a) : to(dtype_from_onnx(a.integer("to"))) {}

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set(0, Type{to, io.type(0).dims});
    const DType from = io.dtype(0);
    require(from != DType::string && to != DType::string && bits_of(from) == bits_of(to),
            "{} and {} should be numbers with equally many bits", from, to);
  }
};

struct Cast final : Operator {
  enum class Rounding { up, down, nearest };

  DType to;
  Overflow overflow;
  Rounding rounding;  // Only of float8_e8m0

  explicit Cast(const Attributes& a)
      : to(dtype_from_onnx(a.integer("to"))),
        overflow(a.flag("saturate", true) ? Overflow::saturate : Overflow::special),
        rounding(Rounding(a.choice("round_mode", {"up", "down", "nearest"}))) {}

  static Vars upgrade(Expansion& io);

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set(0, Type{to, io.type(0).dims});
    if (const Dims* elements = io.tracked(0)) io.track(*elements);
  }

  Vars gradient(Backward& io) const override {
    // Rounding a float to an integer has no gradient. An integer input is a quantized value, whose
    // gradient passes straight through.
    if (!is_float(io.dtype(0))) return {cast(io.gradient(), DType::f32)};
    return {is_float(to) ? cast(io.gradient(), io.dtype(0)) : Var()};
  }
};

}  // namespace skerry::ops

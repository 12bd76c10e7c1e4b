// ONNX's quantized operators.

#include "core/ops/lowered/integers.h"
#include "core/ops/nn/quantized_parts.h"

namespace skerry::ops {
namespace {

/// Inputs 0 to 2, shaped so that the scale and the zero point broadcast along their axis or blocks.
struct AlignedParameters {
  Var x;
  Var scale;
  Var zero;

  AlignedParameters(Expansion& io, const Attributes& a) : x(io[0]), scale(io[1]), zero(io[2]) {
    const Index block = a.integer("block_size", 0);
    require(block >= 0 && block <= max_elements, "'block_size' is {}, which is out of range",
            block);
    if (io.rank(1) <= (block > 0 ? 0 : 1) && io.size(1) == 1) {
      reshape_parameters([](Var v) { return per_tensor(v); });
      return;
    }
    require(!zero || io.matches(zero.dims(), scale.dims()),
            "the scale and the zero point should have the same shape");
    const int rank = x.rank();
    const int axis = rank == 1 ? 0 : normalize_axis(a.integer("axis", 1), rank);
    if (block == 0) {
      require(scale.rank() == 1, "a scale with several axes needs the attribute 'block_size'");
      reshape_parameters([&](Var v) { return unsqueeze(v, axes_between(1, rank - axis)); });
      return;
    }
    const Index size = x.dims()[axis].value();
    Dims blocks = x.dims();
    blocks[axis] = divide_up(size, block);
    require(io.matches(scale.dims(), blocks),
            "for blocks of {}, the scale should have the shape {}", block, blocks);
    if (size % block == 0) {
      x = regroup(x, axis, axis + 1, {size / block, block});
      reshape_parameters([&](Var v) { return unsqueeze(v, {axis + 1}); });
    } else {
      const Var owners = count_to(size_along(x, axis)) / static_cast<double>(block);
      reshape_parameters([&](Var v) { return call(Op::Gather, {v, owners}, {{"axis", axis}}); });
    }
  }

  void reshape_parameters(FunctionRef<Var(Var)> change) {
    scale = change(scale);
    if (zero) zero = change(zero);
  }

  /// A result for `x`, in the shape of input 0.
  Var restored(Expansion& io, Var y) const { return x == io[0] ? y : reshape_like(y, io[0]); }
};

DType dtype_attribute(const Operands& io, std::string_view name, DType fallback) {
  const Index code = io.attributes.integer(name, 0);
  return code == 0 ? fallback : dtype_from_onnx(code);
}

struct QuantizeLinear final : Operator {
  static DType output_dtype(const Operands& io) {
    const DType dtype = dtype_attribute(io, "output_dtype", io.has(2) ? io.dtype(2) : DType::u8);
    require(!io.has(2) || io.dtype(2) == dtype, "'output_dtype' is {}, but the zero point is not",
            dtype);
    return dtype;
  }

  void infer(Inference& io) const override { io.set(0, Type{output_dtype(io), io.type(0).dims}); }

  Vars expand(Expansion& io) const override {
    const DType dtype = output_dtype(io);
    AlignedParameters in(io, io.attributes);
    DType precision = dtype_attribute(io, "precision", io.dtype(1));
    if (is_integer(precision)) precision = DType::f64;
    const bool divides_here = is_half(precision) || precision == DType::f64;
    // Only the integer kernel checks the scale's shape itself.
    if (divides_here || is_float(dtype))
      require_broadcasts_to(io, in.scale.dims(), in.x.dims(), "the scale");
    if (divides_here) {
      const Var steps = cast(in.x, precision) / cast(in.scale, precision);
      in.x = precision == DType::f64 && is_integer(dtype) ? call(Op::Round, {steps}) : steps;
      in.scale = io.builder.scalar(1, DType::f32);
    }
    const Var zero = in.zero ? in.zero : io.builder.scalar(0, dtype);
    return {in.restored(io, quantize(in.x, in.scale, zero, io.attributes.flag("saturate", true)))};
  }
};

struct DequantizeLinear final : Operator {
  static DType output_dtype(const Operands& io) {
    return dequantized_dtype(io.attributes, io.dtype(1));
  }

  void infer(Inference& io) const override {
    io.set(0, Type{output_dtype(io), io.type(0).dims});
    require(!io.has(2) || io.dtype(2) == io.dtype(0), "the zero point should be {} like the input",
            io.dtype(0));
  }

  Vars expand(Expansion& io) const override {
    const AlignedParameters in(io, io.attributes);
    const Var y = dequantize(in.x, in.scale, in.zero);
    return {in.restored(io, cast(y, output_dtype(io)))};
  }
};

struct DynamicQuantizeLinear final : Operator {
  Vars expand(Expansion& io) const override {
    require(io.dtype(0) == DType::f32, "the input should be float32");
    const auto extreme = [&](const OpType& op) { return call(op, {io[0]}, {{"keepdims", 0}}); };
    const Var below = call(Op::Relu, {0.0 - extreme(Op::ReduceMin)});
    const Var range = call(Op::Relu, {extreme(Op::ReduceMax)}) + below;
    const Var is_flat = call(Op::Equal, {range, scalar_like(range, 0)});
    const Var scale = call(Op::Where, {is_flat, scalar_like(range, 1), range / 255});
    const Var zero = quantize(below, scale, io.builder.scalar(0, DType::u8));
    return {quantize(io[0], scale, zero), scale, zero};
  }

  Vars gradient(Backward& io) const override {
    // The range counts as fixed.
    return {io.gradient() ? io.gradient() / io.output(1) : Var()};
  }
};

struct MatMulInteger final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, DType::i32);
    require(is_integer(io.dtype(0)) && is_integer(io.dtype(1)), "it needs int8 or uint8 inputs");
  }

  Vars expand(Expansion& io) const override {
    return {matmul_in_floats({io[0], io[2]}, {io[1], io[3]})};
  }

  Vars gradient(Backward& io) const override {
    require(io.rank(1) == 2, "the weights should be a matrix");
    const Var weights = dequantize(io[1], scalar_like(io.gradient(), 1), per_column(io[3]));
    return {call(Op::MatMul, {io.gradient(), transpose_matrices(weights)})};
  }
};

struct ConvInteger final : Operator {
  void infer(Inference& io) const override {
    io.set_dtype(0, DType::i32);
    require(is_integer(io.dtype(0)) && is_integer(io.dtype(1)),
            "the input and the weights should be int8 or uint8");
    require(io.rank(1) >= 3, "the weights should have at least 3 axes");
  }

  Vars expand(Expansion& io) const override {
    return {conv_in_floats({io[0], io[2]}, {io[1], io[3]}, io.attributes)};
  }

  Vars gradient(Backward& io) const override {
    const Var zero = io.has(3) && io.rank(3) > 0 ? along_channels(io[3], io.rank(1) + 1) : io[3];
    const Var weights = dequantize(io[1], scalar_like(io.gradient(), 1), zero);
    return {call(Op::ConvGrad, {io.gradient(), cast(io[0], DType::f32), weights}, io.attributes)};
  }
};

struct QLinearMatMul final : Operator {
  void infer(Inference& io) const override { io.set_dtype(0, io.dtype(7)); }

  Vars expand(Expansion& io) const override {
    const Var factor = per_row(widen(io[1])) * per_column(widen(io[4])) / per_row(widen(io[6]));
    return {requantize(integer_matmul({io[0], io[2]}, {io[3], io[5]}), factor, per_row(io[7]))};
  }
};

struct QLinearConv final : Operator {
  void infer(Inference& io) const override { io.set_dtype(0, io.dtype(7)); }

  Vars expand(Expansion& io) const override {
    const Var sums = integer_conv({io[0], io[2]}, {io[3], io[5]}, io[8], io.attributes);
    const Var weight_scale = io.rank(4) == 0 ? io[4] : along_channels(io[4], io.rank(3));
    const Var factor = per_tensor(io[1]) * weight_scale / per_tensor(io[6]);
    return {requantize(sums, factor, per_tensor(io[7]))};
  }
};

}  // namespace

Vars DequantizeWeights::expand(Expansion& io) const {
  const DType dtype = io[0].is_constant() ? io.dtype(0) : DType::undefined;
  const Index output = attributes.integer("output_dtype", 0);
  const bool keeps = is_integer(dtype) && bits_of(dtype) >= 8 && bits_of(dtype) <= most_bits &&
                     (!io.has(2) || io.dtype(2) == dtype) && !is_half(io.dtype(1)) &&
                     attributes.integer("block_size", 0) == 0 &&
                     (output == 0 || dtype_from_onnx(output) == DType::f32);
  if (!keeps) return {call(Op::DequantizeLinear, {io[0], io[1], io[2]}, attributes)};
  const AlignedParameters in(io, attributes);
  return {dequantize(in.x, in.scale, in.zero, true)};
}

Table quantization_table() {
  return {
      define<QuantizeLinear>("QuantizeLinear", {2, 3}, keeps_half),
      define<DequantizeLinear>("DequantizeLinear", {2, 3}, keeps_half),
      define<QuantizeLinear>("com.microsoft.QuantizeLinear", {2, 3}, keeps_half),
      define<DequantizeLinear>("com.microsoft.DequantizeLinear", {2, 3}, keeps_half),
      define<DynamicQuantizeLinear>("DynamicQuantizeLinear", {1}),
      define<MatMulInteger>("MatMulInteger", {2, 4}),
      define<ConvInteger>("ConvInteger", {2, 4}),
      define<QLinearMatMul>("QLinearMatMul", {8}, keeps_half),
      define<QLinearConv>("QLinearConv", {8, 9}),
  };
}

}  // namespace skerry::ops

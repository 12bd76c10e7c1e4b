// The operators of quantized graphs. Each gives exactly the CPU's result.

#include <algorithm>
#include <bit>

#include "backends/gpu/bind/expression/epilogue.h"
#include "backends/gpu/bind/windows/window.h"
#include "backends/gpu/lower/signed_integer_conv.h"

namespace skerry::gpu {
namespace {

// A layer's parameters are arguments, so that layers of one shape share a compiled kernel.

void add_range(Launch& launch, std::string_view prefix, const ByteRange& range) {
  launch.argument(format("{}_ZERO", prefix), range.zero)
      .argument(format("{}_LOW", prefix), range.low)
      .argument(format("{}_HIGH", prefix), range.high);
}

/// For `combined` of bytes.glsl.
void add_combination(Launch& launch, const Combination& how) {
  launch.define("COMBINE_MULTIPLIES", how.multiplies)
      .argument("COMBINE_A_ZERO", how.a_zero)
      .argument("COMBINE_B_ZERO", how.b_zero)
      .argument("COMBINE_A_SCALE", std::bit_cast<std::int32_t>(how.a_scale))
      .argument("COMBINE_B_SCALE", std::bit_cast<std::int32_t>(how.b_scale));
  add_range(launch, "COMBINE", how.range);
}

/// How integer_conv.glsl divides a layer. It has 256 threads, each with four columns.
struct IntegerTile {
  std::string_view name;
  Index rows;
  Index columns;
  Index quads;
  Index thread_rows;
};

constexpr IntegerTile integer_tiles[] = {{"int8 conv 128x64", 128, 64, 4, 8},
                                         {"int8 conv 128x32", 128, 32, 2, 4},
                                         {"int8 conv 64x64", 64, 64, 4, 4},
                                         {"int8 conv 32x32", 32, 32, 8, 4},
                                         {"int8 conv 16x16", 16, 16, 16, 4}};

/// The dense kernel, with the tile that a model of the device expects to be quickest.
Launch dense_launch(Binding& io, const ConvShape& s, Index rows) {
  const Index quads =
      divide_up(volume(s.window, &WindowAxis::kernel) * round_up(s.in_channels, 4), 16);
  const auto blocks = [&](const IntegerTile& t) {
    return s.groups * divide_up(rows, t.rows) * divide_up(s.out_channels, t.columns);
  };
  // A compute unit holds two blocks. Each step waits for memory, and then 64 lanes multiply.
  const auto cycles = [&](const IntegerTile& t) {
    const Index each = divide_up(blocks(t), io.device().compute_units);
    const Index steps = divide_up(quads, t.quads);
    const Index step = t.quads * (t.rows * t.columns / 16 + t.rows + t.columns);
    return divide_up(each, 2) * (1500 + 500 * steps) + each * steps * step;
  };
  const IntegerTile& tile = *std::ranges::min_element(integer_tiles, {}, cycles);
  io.describe(tile.name, s.macs());
  Launch launch("integer_conv.glsl");
  launch.define("TILE_ROWS", tile.rows)
      .define("TILE_COLUMNS", tile.columns)
      .define("TILE_QUADS", tile.quads)
      .define("THREAD_ROWS", tile.thread_rows)
      .resident_blocks(2)
      .define("CHANNELS", s.in_channels)
      .size("ROWS", rows)
      .blocks(blocks(tile));
  return launch;
}

Kernel bind_integer_conv(const SignedIntegerConv& op, Binding& io) {
  using enum ops::IntegerConv::Input;
  if (io.out_size() == 0) return {};
  const ConvShape s = op.geometry.shape(io.dims(x));
  const Index filters = s.groups * s.out_channels;
  const Index rows = io.out_size() / filters;
  Launch launch = op.is_depthwise() ? Launch("integer_depthwise.glsl") : dense_launch(io, s, rows);
  if (op.is_depthwise()) {
    io.describe("int8 depthwise", s.macs());
    launch.items(rows * divide_up(filters, 4));
  }
  io.allow_row_stride();
  const Index words = io.size(weights) - 2 * filters;
  launch.read("x", io.in(x))
      .read("zero_point", io.in(zero_point))
      .read("weights", io.in(weights).part(0, words).as(DType::u32))
      .read("terms", io.in(weights).part(words, 2 * filters))
      .write("y", io.out())
      .define("FILTERS", filters)
      .define("COLUMNS", s.out_channels)
      .define("PIXEL_BYTES", s.groups * s.in_channels)
      .define("IS_WIDE", (op.is_depthwise() ? filters : s.out_channels) % 4 == 0)
      .define("HAS_ZERO_POINTS", op.has_zero_points)
      .define("GIVES_BYTES", op.range.has_value());
  define_window(launch, s.window);
  for (const auto& [name, input] : {std::pair("bias", bias), std::pair("scale", scale),
                                    std::pair("shift", shift), std::pair("residual", residual)}) {
    if (io.has(input)) launch.read(name, io.in(input));
  }
  if (op.range) add_range(launch, "RANGE", *op.range);
  if (op.table.has_value()) launch.read("table", io.table(op.table));
  if (io.has(residual)) add_combination(launch, op.combination);
  return io.kernel(std::move(launch));
}

/// Computes a `Formula` of the node's inputs, which may use bytes.glsl.
Launch byte_formula_launch(const Binding& io, std::string body) {
  const Assignment assignment = {{std::move(body), "y0_type", "#include \"bytes.glsl\"\n"},
                                 io.out()};
  return formula_launch(shaped_inputs(io), io.out_shape(), {&assignment, 1});
}

Kernel bind_quantize(const ops::Quantize& op, Binding& io) {
  const QuantParams limits = {op.to};
  io.describe("quantize");
  return io.kernel(byte_formula_launch(
      io, format("  return y0_type(rounded_integer(div_f32(x0, x1), x2, {:.1f}f, {:.1f}f));\n",
                 limits.lowest(), limits.highest())));
}

Kernel bind_dequantize(const ops::Dequantize& /*op*/, Binding& io) {
  io.describe("dequantize");
  return io.kernel(byte_formula_launch(io, "  return mul_f32(sub_f32(float(x0), x2), x1);\n"));
}

Kernel bind_combine(const ops::Combine& op, Binding& io) {
  io.describe("int8 elementwise");
  Launch launch = byte_formula_launch(io, "  return combined(x0, x1);\n");
  add_combination(launch, op.how);
  return io.kernel(std::move(launch));
}

Kernel bind_lookup(const ops::Lookup& op, Binding& io) {
  io.describe("table");
  io.allow_overwrite(0);
  Launch launch("look_up.glsl");
  launch.read("x", io.in(0).as(DType::u8))
      .read("table", io.table(op.table).as(DType::u8))
      .write("y", io.out().as(DType::u8))
      .size("COUNT", io.out_size())
      .blocks(divide_up(io.out_size(), 4 * Launch::default_threads));
  return io.kernel(std::move(launch));
}

Kernel bind_byte_mean(const ops::ByteMean& op, Binding& io) {
  const Shape x = io.shape(0);
  const Index rows = element_count(x, op.first, op.end);
  const Index columns = element_count(x, op.end, io.rank(0));
  // A thread should have about four rows, and a block at least eight neighbouring means.
  const Index parts = rows > 1024 && columns < 8 ? 256 : rows > 16 ? 32 : 4;
  io.describe("int8 reduce");
  Launch launch("byte_mean.glsl");
  launch.read("x", io.in(0))
      .write("y", io.out())
      .define("PARTS", parts)
      .number("SCALE", op.input.scale())
      .argument("ZERO", op.input.zero_point())
      .size("ROWS", rows)
      .size("COLUMNS", columns)
      .size("MEANS", io.out_size())
      .blocks(divide_up(io.out_size(), Launch::default_threads / parts));
  return io.kernel(std::move(launch));
}

/// The GPU's rules have replaced every such node.
Kernel bind_unpacked_conv(const ops::IntegerConv& /*op*/, Binding& /*io*/) {
  fail("its weights were not packed for the GPU");
}

}  // namespace

Binders integer_layer_binders() {
  return {binder<ops::IntegerConv, bind_unpacked_conv, takes_any>(),
          binder<SignedIntegerConv, bind_integer_conv, takes_any>(),
          binder<ops::Quantize, bind_quantize>(),
          binder<ops::Dequantize, bind_dequantize, takes_any>(),
          binder<ops::Combine, bind_combine, takes_any>(),
          binder<ops::Lookup, bind_lookup, takes_any>(),
          binder<ops::ByteMean, bind_byte_mean, takes_any>()};
}

}  // namespace skerry::gpu

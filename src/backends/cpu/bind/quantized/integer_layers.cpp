// The kernels of the operators on bytes.

#include "backends/cpu/bind/binders.h"
#include "backends/cpu/bind/math/rows.h"
#include "backends/cpu/lower/packed_layers.h"

namespace skerry::cpu {
namespace {

const Byte* entries_of(const Tensor& table) { return reinterpret_cast<const Byte*>(table.bytes()); }

Kernel bind_integer_conv(const PackedIntegerConv& op, Binding& io) {
  using In = ops::IntegerConv::Input;
  if (io.out_size() == 0) return {};
  const ConvShape shape = op.conv.geometry.shape(io.dims(In::x));
  const auto method = make_convolution(io.kernels(), op.packing, shape, io.threads());
  io.scratch(method->scratch_bytes());
  io.describe(method->name(), shape.macs());
  io.allow_row_stride();
  return [&op, &conv = op.conv, method, width = shape.groups * shape.out_channels](const Frame& f) {
    const IntegerEpilogue epilogue = {
        .bias = f.in<std::int32_t>(In::bias),
        .scale = f.in<float>(In::scale),
        .shift = f.in<float>(In::shift),
        .range = conv.range,
        .table = conv.table.has_value() ? entries_of(conv.table) : nullptr,
        .residual = {conv.range ? f.in<Byte>(In::residual) : nullptr, width},
        .combination = conv.combination,
        .floats = {.residual = {conv.range ? nullptr : f.in<float>(In::residual), width},
                   .activation = op.activation}};
    const int zero = op.packing.method == IntegerMethod::shorts
                         ? *f.in<std::int16_t>(In::zero_point)
                         : *f.in<Byte>(In::zero_point);
    method->run(f.pool, {f.in<Byte>(In::x), zero, f.in<float>(In::weights), epilogue, f.out(),
                         f.row_stride(width), f.scratch()});
  };
}

Kernel bind_lookup(const ops::Lookup& op, Binding& io) {
  io.describe("table");
  io.allow_overwrite(0);
  return [table = entries_of(op.table), &integers = *io.kernels().integers,
          count = io.out_size()](const Frame& f) {
    f.pool.run_ranges(count, 1, [&](Index begin, Index end, int) {
      integers.look_up(table, {f.in<Byte>(0) + begin}, {f.out<Byte>() + begin}, 1, end - begin);
    });
  };
}

Kernel bind_combine(const ops::Combine& op, Binding& io) {
  io.describe("int8 elementwise");
  return map_blocks<Byte, ByteRows, OutputBytes>(
      io, std::bind_front(io.kernels().integers->combine, op.how));
}

Kernel bind_byte_mean(const ops::ByteMean& op, Binding& io) {
  io.describe("int8 reduce");
  const Shape x = io.shape(0);
  const Index count = element_count(x, 0, op.first);
  const Index rows = element_count(x, op.first, op.end);
  const Index columns = element_count(x, op.end, io.rank(0));
  const float factor = op.input.scale() / static_cast<float>(rows);
  return [=, &integers = *io.kernels().integers, zero = op.input.zero_point()](const Frame& f) {
    parallel_for(f.pool, count, rows * columns, [&](Index i) {
      const Byte* in = f.in<Byte>(0) + i * rows * columns;
      float* out = f.out<float>() + i * columns;
      if (columns > 1 && rows < 1 << 23)
        return integers.sum_columns({in, columns}, zero, factor, out, rows, columns);
      for (Index c = 0; c < columns; ++c) {
        Index sum = -rows * zero;
        for (Index r = 0; r < rows; ++r) sum += in[r * columns + c];
        out[c] = static_cast<float>(sum) * factor;
      }
    });
  };
}

}  // namespace

Binders integer_layer_binders() {
  return {binder<PackedIntegerConv, bind_integer_conv>(), binder<ops::Lookup, bind_lookup>(),
          binder<ops::Combine, bind_combine>(), binder<ops::ByteMean, bind_byte_mean>()};
}

}  // namespace skerry::cpu

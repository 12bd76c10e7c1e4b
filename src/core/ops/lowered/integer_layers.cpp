// Internal operators for quantized graphs, on channels-last bytes.

#include "backends/cpu/bind/math/rows.h"
#include "backends/cpu/schedule/strided_loop.h"
#include "core/ops/lowered/layer_attributes.h"
#include "core/ops/lowered/lowered_integers.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

using cpu::Byte;

const Byte* entries_of(const Tensor& table) { return reinterpret_cast<const Byte*>(table.bytes()); }

/// `((x - zero) * weights + bias) * scale + shift`: int32 without a scale, and else float32. With
/// a "range" it is rounded to bytes, and may then go through a "table" and be combined
/// with a residual, as the attributes under "residual." say.
struct IntegerConv final : Operator {
  using In = IntegerInput;

  ConvGeometry layer;
  cpu::PackedIntegers packing;
  cpu::IntegerEpilogue fixed;  // All but the node's inputs
  Tensor table;

  explicit IntegerConv(const Attributes& a)
      : layer{read_filter(a), WindowAttributes(a)}, packing(read_packing(a)) {
    if (a.has("range")) fixed.range = read_range(a);
    if (a.has("table")) fixed.table = entries_of(table = a.tensor("table"));
    if (a.has("residual.range")) fixed.combination = read_combination(nested(a, "residual."));
  }

  void infer(Inference& io) const override {
    const DType dtype = fixed.range ? DType::u8 : io.has(In::scale) ? DType::f32 : DType::i32;
    io.set_dtype(0, dtype);
    const Dims y = layer.output(io);
    io.set(0, dtype, y);
    require(!io.has(In::residual) || !conflict(y, io.dims(In::residual)),
            "the residual should have the shape {}", y);
  }

  Kernel prepare(Binding& io) const override {
    if (io.out_size() == 0) return {};
    const ConvShape shape = layer.shape(io.dims(0));
    const auto conv = make_convolution(io.kernels(), packing, shape, io.threads());
    io.scratch(conv->scratch_bytes());
    io.describe(conv->name(), shape.macs());
    io.allow_row_stride();
    return [this, conv, width = shape.groups * shape.out_channels](const Frame& f) {
      cpu::IntegerEpilogue epilogue = fixed;
      epilogue.bias = f.in<std::int32_t>(In::bias);
      epilogue.scale = f.in<float>(In::scale);
      epilogue.shift = f.in<float>(In::shift);
      epilogue.residual = {f.in<Byte>(In::residual), width};
      conv->run(f.pool, {f.in<Byte>(In::x), *f.in<Byte>(In::zero), f.in<float>(In::weights),
                         epilogue, f.out(), f.row_stride(width), f.scratch()});
    };
  }
};

/// Any function of one byte. The output has the type of the "table".
struct Lookup final : Operator {
  Tensor table;

  explicit Lookup(const Attributes& a) : table(a.tensor("table")) {}

  void infer(Inference& io) const override { io.set(0, Type{table.dtype(), io.type(0).dims}); }

  Kernel prepare(Binding& io) const override {
    io.describe("table");
    io.allow_overwrite(0);
    return [this, &integers = *io.kernels().integers, count = io.out_size()](const Frame& f) {
      f.pool.run_ranges(count, 1, [&](Index begin, Index end, int) {
        integers.look_up(entries_of(table), {f.in<Byte>(0) + begin}, {f.out<Byte>() + begin}, 1,
                         end - begin);
      });
    };
  }
};

/// A sum or a product of two quantized tensors.
struct Combine final : Operator {
  cpu::Combination how;

  explicit Combine(const Attributes& a) : how(read_combination(a)) {}

  void infer(Inference& io) const override { infer_broadcast(io, DType::u8); }

  Kernel prepare(Binding& io) const override {
    io.describe("int8 elementwise");
    return [this, &integers = *io.kernels().integers, loop = broadcast_loop(io)](const Frame& f) {
      loop.run(f.pool, [&](const cpu::StridedLoop::Block& block) {
        const auto rows = [&](int i) {
          return cpu::ByteRows{f.in<Byte>(i - 1) + block.start[i], block.stride[i], block.step[i]};
        };
        integers.combine(how, rows(1), rows(2), {f.out<Byte>() + block.start[0], block.stride[0]},
                         block.rows, block.columns);
      });
    };
  }
};

/// The float32 mean of `(x - zero) * scale` over axes `first` to `end - 1`, which are kept.
struct ByteMean final : Operator {
  int first;
  int end;
  int zero;
  float scale;

  explicit ByteMean(const Attributes& a)
      : first(static_cast<int>(a.integer("first"))),
        end(static_cast<int>(a.integer("end"))),
        zero(static_cast<int>(a.integer("zero"))),
        scale(a.real("scale")) {}

  void infer(Inference& io) const override {
    Dims y = io.dims(0);
    std::fill(y.begin() + first, y.begin() + end, 1);
    io.set(0, DType::f32, std::move(y));
  }

  Kernel prepare(Binding& io) const override {
    io.describe("int8 reduce");
    const Shape x = io.shape(0);
    const Index rows = element_count(x, first, end);
    const Index columns = element_count(x, end, io.rank(0));
    const float factor = scale / static_cast<float>(rows);
    return [=, this, &integers = *io.kernels().integers,
            count = element_count(x, 0, first)](const Frame& f) {
      f.pool.run_ranges(count, rows * columns, [&](Index begin, Index stop, int) {
        for (Index i = begin; i < stop; ++i) {
          const Byte* in = f.in<Byte>(0) + i * rows * columns;
          float* out = f.out<float>() + i * columns;
          if (columns > 1 && rows < 1 << 23) {
            integers.sum_columns({in, columns}, zero, factor, out, rows, columns);
            continue;
          }
          for (Index c = 0; c < columns; ++c) {
            Index sum = -rows * zero;
            for (Index r = 0; r < rows; ++r) sum += in[r * columns + c];
            out[c] = static_cast<float>(sum) * factor;
          }
        }
      });
    };
  }
};

}  // namespace

Table integer_layers_table() {
  return {
      define<IntegerConv>("skerry.IntegerConv", {3, IntegerInput::count}),
      define<Lookup>("skerry.Lookup", {1}, elementwise),
      define<Combine>("skerry.Combine", {2}, elementwise),
      define<ByteMean>("skerry.ByteMean", {1}),
  };
}

}  // namespace skerry::ops

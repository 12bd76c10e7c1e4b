// Operators that put elements in place by a rule: diagonals, one-hot codes and steps in time.

#include <algorithm>
#include <cstring>

#include "backends/cpu/plain/indexing.h"
#include "core/base/convert.h"
#include "core/ops/checks.h"
#include "core/ops/common/movement.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// Element `i` of an optional input of integers, or 0.
Index integer_at(const std::byte* in, DType dtype, Index i) {
  Index value = 0;
  if (in != nullptr) convert(dtype, in + i * size_of(dtype), DType::i64, &value, 1);
  return value;
}

DType optional_dtype(const Operands& io, int i) { return io.has(i) ? io.dtype(i) : DType::i64; }

struct Trilu final : Operator {
  bool upper;

  explicit Trilu(const Attributes& a) : upper(a.flag("upper", true)) {}

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set_like(0, 0);
    require_indices(io, 1);
    require_one(io, 1);
    require(io.rank(0) >= 2, "the input should have at least 2 axes");
  }

  Kernel prepare(Binding& io) const override {
    return [this, x = lanes_along(io.shape(0), io.rank(0) - 2), width = size_of(io.dtype(0)),
            k_type = optional_dtype(io, 1)](const Frame& f) {
      const Index k = std::clamp(integer_at(f.in(1), k_type, 0), -x.size, x.inner);
      f.pool.run_ranges(x.outer * x.size, x.inner, [&](Index begin, Index end, int) {
        for (Index row = begin; row < end; ++row) {
          const Index edge = std::clamp<Index>(row % x.size + k + (upper ? 0 : 1), 0, x.inner);
          const Index kept = (row * x.inner + (upper ? edge : 0)) * width;
          std::memset(f.out() + row * x.inner * width, 0, x.inner * width);
          std::memcpy(f.out() + kept, f.in(0) + kept, (upper ? x.inner - edge : edge) * width);
        }
      });
    };
  }

  Vars gradient(Backward& io) const override {
    return {call(Op::Trilu, {io.gradient(), io[1]}, io.node().attributes)};
  }
};

struct EyeLike final : Operator {
  Vars expand(Expansion& io) const override {
    const Attributes& a = io.node().attributes;
    require(io.rank(0) == 2, "the input should have 2 axes");
    const DType dtype = a.has("dtype") ? dtype_from_onnx(a.integer("dtype")) : io.dtype(0);
    const Var k = io.builder.ints({a.integer("k", 0)});
    const Var ones = call(Op::ConstantOfShape, {shape_of(io[0])},
                          {{"value", scalar_tensor(1, dtype).reshaped({1})}});
    return {call(Op::Trilu, {call(Op::Trilu, {ones, k}), k}, {{"upper", 0}})};
  }
};

struct OneHot final : Operator {
  Index axis;
  bool wraps;  // Negative indices count from the end

  explicit OneHot(const Node& node)
      : axis(node.attributes.integer("axis", -1)), wraps(node.opset >= 11) {}

  static Dim depth(const Operands& io) {
    if (!is_float(io.dtype(1))) return count_in(io, 1);
    if (io.find_value(1) == nullptr) return {};
    const double depth = io.real(1);
    require(depth >= 0, "the depth should not be negative, but is {}", depth);
    return numeric_cast<Index>(depth);
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, element_type(io, 2));
    require_dims(io, 2, {2});
    require(is_float(io.dtype(0)) || is_integer(io.dtype(0)), "the indices should be numbers");
    Dims dims = io.dims(0);
    dims.insert(dims.begin() + normalize_axis(axis, io.rank(0) + 1), depth(io));
    io.set(0, io.type(2).dtype, std::move(dims));
  }

  Kernel prepare(Binding& io) const override {
    const Lanes y = lanes_along(io.out_shape(), normalize_axis(axis, io.rank(0) + 1));
    io.scratch(y.count() * Index{sizeof(Index)});
    return [this, y, index_type = io.dtype(0), dtype = io.dtype(2)](const Frame& f) {
      auto* indices = f.scratch<Index>();
      convert(index_type, f.in(0), DType::i64, indices, y.count());
      visit_width(dtype, [&]<class T>(T) {
        std::fill_n(f.out<T>(), y.count() * y.size, f.in<T>(2)[0]);
        for (Index lane = 0; lane < y.count(); ++lane) {
          const bool from_end = wraps && indices[lane] < 0 && index_type != DType::u64;
          const Index i = indices[lane] + (from_end ? y.size : 0);
          if (i >= 0 && i < y.size) f.out<T>()[y.start(lane) + i * y.inner] = f.in<T>(2)[1];
        }
      });
    };
  }
};

struct ReverseSequence final : Operator {
  Index batch_axis;

  explicit ReverseSequence(const Attributes& a) : batch_axis(a.integer("batch_axis", 1)) {
    require((batch_axis == 0 || batch_axis == 1) && a.integer("time_axis", 0) == 1 - batch_axis,
            "one of 'batch_axis' and 'time_axis' should be 0, and the other 1");
  }

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set_like(0, 0);
    require_indices(io, 1);
    require(io.rank(0) >= 2, "the input should have at least 2 axes");
    require_dims(io, 1, {io.dims(0)[batch_axis]});
  }

  Kernel prepare(Binding& io) const override {
    const Shape x = io.shape(0);
    Shape bytes = strides_of(x);
    for (Index& stride : bytes) stride *= size_of(io.dtype(0));
    return [x, bytes, batch = batch_axis, time = 1 - batch_axis,
            length_type = io.dtype(1)](const Frame& f) {
      for (Index b = 0; b < x[batch]; ++b) {
        const Index length = integer_at(f.in(1), length_type, b);
        require(length >= 0 && length <= x[time], "the length {} should be from 0 to {}", length,
                x[time]);
        const auto at = [&](Index t) { return b * bytes[batch] + t * bytes[time]; };
        for (Index t = 0; t < x[time]; ++t) {
          std::memcpy(f.out() + at(t), f.in(0) + at(t < length ? length - 1 - t : t), bytes[1]);
        }
      }
    };
  }

  Vars gradient(Backward& io) const override {
    return {call(Op::ReverseSequence, {io.gradient(), io[1]}, io.node().attributes)};
  }
};

struct TensorScatter final : Operator {
  Index axis;
  bool circular;

  explicit TensorScatter(const Attributes& a)
      : axis(a.integer("axis", -2)), circular(a.choice("mode", {"linear", "circular"}) == 1) {}

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set_like(0, 0);
    io.common_dtype(0, 1);
    require_indices(io, 2);
    const int along = normalize_axis(axis, io.rank(0));
    require(along > 0, "the axis should not be the batch's");
    Dims update = io.dims(0);
    update[along] = io.dims(1, io.rank(0))[along];
    require_dims(io, 1, update);
    require_dims(io, 2, {update[0]});
    require(update[along].value() <= io.dims(0)[along].value(),
            "the update is longer than the cache");
  }

  Kernel prepare(Binding& io) const override {
    const int along = normalize_axis(axis, io.rank(0));
    const Lanes cache = lanes_along(io.shape(0), along);
    io.allow_overwrite(0);
    return [this, cache, batch = io.shape(0)[0], steps = io.shape(1)[along],
            row = cache.inner * size_of(io.dtype(0)),
            start_type = optional_dtype(io, 2)](const Frame& f) {
      if (f.out() != f.in(0)) std::memcpy(f.out(), f.in(0), cache.outer * cache.size * row);
      for (Index i = 0; i < cache.outer; ++i) {
        Index start = integer_at(f.in(2), start_type, i / (cache.outer / batch));
        if (circular) start = start % cache.size + cache.size;
        require(circular || (start >= 0 && start <= cache.size - steps),
                "{} steps from the index {} are out of range for a cache of {}", steps, start,
                cache.size);
        for (Index t = 0; t < steps; ++t) {
          std::memcpy(f.out() + (i * cache.size + (start + t) % cache.size) * row,
                      f.in(1) + (i * steps + t) * row, row);
        }
      }
    };
  }
};

}  // namespace

Table placements_table() {
  return {
      define<Trilu>("Trilu", {1, 2}, keeps_half),
      define<EyeLike>("EyeLike", {1}, keeps_half),
      define<OneHot>("OneHot", {3}, keeps_half),
      define<ReverseSequence>("ReverseSequence", {2}, keeps_half),
      define<TensorScatter>("TensorScatter", {2, 3}, keeps_half),
  };
}

}  // namespace skerry::ops

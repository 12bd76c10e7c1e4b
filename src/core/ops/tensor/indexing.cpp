// Operators that read or write the elements that a tensor of indices names.

#include "backends/cpu/plain/indexing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/ops/checks.h"
#include "core/ops/common/gradients.h"
#include "core/ops/common/movement.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

using cpu::Addresses;

/// How GatherElements and ScatterElements read their indices.
struct ByElement {
  Index axis;

  explicit ByElement(const Attributes& a) : axis(a.integer("axis", 0)) {}

  /// The shape of what the indices select.
  Dims selected(const Operands& io) const {
    const Dims& data = io.dims(0);
    Dims indices = io.dims(1, io.rank(0));
    const int along = normalize_axis(axis, io.rank(0));
    for (int i = 0; i < io.rank(0); ++i) {
      require(i == along || indices[i].value_or(0) <= data[i].value_or(max_elements),
              "the indices are larger than the data along axis {}", i);
    }
    return indices;
  }

  Addresses addresses(const Operands& io) const {
    return Addresses::of_elements(io.shape(0), io.shape(1), io.dtype(1),
                                  normalize_axis(axis, io.rank(0)));
  }

  Var gather(Var data, Var indices) const {
    return call(Op::GatherElements, {data, indices}, {{"axis", axis}});
  }

  Var scatter(Var data, Var indices, Var updates, std::string_view reduction) const {
    return call(Op::ScatterElements, {data, indices, updates},
                {{"axis", axis}, {"reduction", reduction}});
  }
};

/// How GatherND and ScatterND do.
struct ByTuple {
  Index batch;

  explicit ByTuple(const Attributes& a) : batch(a.integer("batch_dims", 0)) {}

  Dims selected(const Operands& io) const {
    const Dims& data = io.dims(0);
    Dims result = io.dims(1);
    require(batch >= 0 && batch < std::min(io.rank(0), io.rank(1)),
            "the data and the indices should each have more axes than the {} of the batch", batch);
    for (int i = 0; i < batch; ++i) {
      require(!data[i].conflicts(result[i]), "the data and the indices differ in batch axis {}", i);
    }
    const Index length = result.back().value();
    require(batch + length <= io.rank(0), "tuples of {} indices are too long for the data", length);
    result.pop_back();
    result.insert(result.end(), data.begin() + batch + length, data.end());
    return result;
  }

  Addresses addresses(const Operands& io) const {
    return Addresses::of_tuples(io.shape(0), io.shape(1), io.dtype(1), static_cast<int>(batch));
  }

  // For the gradient of ScatterND, which has no batch axes in ONNX.
  static Var gather(Var data, Var indices) { return call(Op::GatherND, {data, indices}); }

  static Var scatter(Var data, Var indices, Var updates, std::string_view reduction) {
    return call(Op::ScatterND, {data, indices, updates}, {{"reduction", reduction}});
  }
};

/// Copies runs between the data, where they start at `offsets`, and a dense list of them.
void move_runs(DType dtype, Index run, bool gathers, std::span<const Index> offsets,
               const std::byte* in, std::byte* out) {
  visit_width(dtype, [&]<class T>(T) {
    for (Index i = 0; i < std::ssize(offsets); ++i) {
      const T* from = reinterpret_cast<const T*>(in) + (gathers ? offsets[i] : i * run);
      T* to = reinterpret_cast<T*>(out) + (gathers ? i * run : offsets[i]);
      if (run == 1) {
        *to = *from;
      } else {
        std::copy_n(from, run, to);
      }
    }
  });
}

Kernel gather_kernel(Binding& io, Addresses addresses) {
  return [a = std::move(addresses), dtype = io.dtype(0)](const Frame& f) {
    f.pool.run_ranges(a.items(), a.run() + 4, [&](Index begin, Index end, int) {
      a.visit(f.in(1), begin, end, [&](Index first, std::span<const Index> offsets) {
        move_runs(dtype, a.run(), true, offsets, f.in(0),
                  f.out() + first * a.run() * size_of(dtype));
      });
    });
  };
}

template <class Scheme>
struct GatherBy final : Operator {
  Scheme scheme;

  explicit GatherBy(const Attributes& a) : scheme(a) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, element_type(io, 0));
    require_indices(io, 1);
    io.set(0, io.type(0).dtype, scheme.selected(io));
  }

  Kernel prepare(Binding& io) const override { return gather_kernel(io, scheme.addresses(io)); }

  Vars gradient(Backward& io) const override { return gradient_of_picks(io); }
};

enum class Merge { none, add, mul, max, min, mean };

Merge merge_of(const Attributes& a) {
  return Merge(a.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

/// Integers wrap around, and NaN propagates.
template <class T>
T merged(Merge merge, T a, T b) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
  if (merge == Merge::add) return static_cast<T>(Wide(a) + Wide(b));
  if (merge == Merge::mul) return static_cast<T>(Wide(a) * Wide(b));
  return (merge == Merge::max ? b > a : b < a) || std::isnan(b) ? b : a;
}

/// A sum that cannot overflow.
template <class T>
struct Tally {
  std::conditional_t<std::is_floating_point_v<T>, long double, __int128_t> sum;
  Index count;

  /// Integers round down.
  T mean() const {
    const auto quotient = sum / count;
    return static_cast<T>(std::is_integral_v<T> && quotient * count > sum ? quotient - 1
                                                                          : quotient);
  }
};

/// Merges the updates into the output, which has `size` elements.
template <class T>
void merge_updates(const Frame& f, const Addresses& a, Merge merge, Index size) {
  T* out = f.out<T>();
  Tally<T>* tallies = merge == Merge::mean ? f.scratch<Tally<T>>() : nullptr;
  for (Index i = 0; tallies != nullptr && i < size; ++i) tallies[i] = {out[i], 1};
  a.visit(f.in(1), 0, a.items(), [&](Index first, std::span<const Index> offsets) {
    const T* update = f.in<T>(2) + first * a.run();
    for (const Index offset : offsets) {
      for (Index i = offset; i < offset + a.run(); ++i, ++update) {
        if (tallies == nullptr) {
          out[i] = merged(merge, out[i], *update);
        } else {
          tallies[i] = {tallies[i].sum + *update, tallies[i].count + 1};
        }
      }
    }
  });
  for (Index i = 0; tallies != nullptr && i < size; ++i) out[i] = tallies[i].mean();
}

/// Updates apply in order, on one thread, so that repeated indices give one result.
Kernel scatter_kernel(Binding& io, Addresses addresses, Merge merge) {
  DType dtype = io.dtype(0);
  if (dtype == DType::boolean) {
    dtype = DType::u8;
    merge = merge == Merge::add ? Merge::max : merge == Merge::mul ? Merge::min : merge;
  }
  if (merge == Merge::mean) io.scratch(io.out_size() * Index{sizeof(Tally<Index>)});
  static_assert(sizeof(Tally<double>) <= sizeof(Tally<Index>));
  io.allow_overwrite(0);
  return [a = std::move(addresses), dtype, merge, size = io.out_size()](const Frame& f) {
    if (f.out() != f.in(0)) std::memcpy(f.out(), f.in(0), size * size_of(dtype));
    if (merge != Merge::none) {
      return visit_number(dtype, [&]<class T>(T) { merge_updates<T>(f, a, merge, size); });
    }
    a.visit(f.in(1), 0, a.items(), [&](Index first, std::span<const Index> offsets) {
      move_runs(dtype, a.run(), false, offsets, f.in(2) + first * a.run() * size_of(dtype),
                f.out());
    });
  };
}

template <class Scheme>
struct Scatter final : Operator {
  Scheme scheme;
  Merge merge;

  explicit Scatter(const Attributes& a) : scheme(a), merge(merge_of(a)) {}

  static Vars upgrade(Expansion& io) {
    const Node& node = io.node();
    if (merge_of(node.attributes) == Merge::none || !is_half(io.common_dtype(0, 0))) return {};
    const Vars wide = {cast(io[0], DType::f32), io[1], cast(io[2], DType::f32)};
    return {cast(call(node.op, wide, node.attributes), io.dtype(0))};
  }

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set_like(0, 0);
    require_indices(io, 1);
    require_dims(io, 2, scheme.selected(io));
    const DType dtype = io.dtype(0);
    require(io.dtype(2) == dtype, "the updates should be {}, but are {}", dtype, io.dtype(2));
    if (merge == Merge::mean || (merge != Merge::none && dtype != DType::boolean)) {
      visit_number(dtype, [](auto) {});
    }
  }

  Kernel prepare(Binding& io) const override {
    return scatter_kernel(io, scheme.addresses(io), merge);
  }

  Vars gradient(Backward& io) const override {
    if (merge == Merge::mul || io.node().attributes.flag("batch_dims"))
      return Operator::gradient(io);
    const Var g = io.gradient();
    const auto at_updates = [&](Var v) { return scheme.gather(v, io[1]); };
    if (merge == Merge::add) return {g, {}, at_updates(g)};
    if (merge == Merge::none) {
      // Of the updates to one place, only the last shows.
      const Var numbers = reshape_like(count_to(call(Op::Size, {io[2]})), io[2]);
      const Var none = io.builder.scalar(-1, DType::i64);
      const Var last =
          scheme.scatter(call(Op::Expand, {none, shape_of(g)}), io[1], numbers, "none");
      return {masked(g, call(Op::Equal, {last, none})),
              {},
              masked(at_updates(g), call(Op::Equal, {at_updates(last), numbers}))};
    }
    // All terms of a mean share its gradient, and so do those that tie for an extreme.
    const auto counts = [&](Var term, Var result) {
      return merge == Merge::mean ? call(Op::Expand, {scalar_like(g, 1), shape_of(term)})
                                  : cast(call(Op::Equal, {term, result}), g.dtype());
    };
    const Var of_data = counts(io[0], io.output());
    const Var of_updates = counts(io[2], at_updates(io.output()));
    const Var share = g / scheme.scatter(of_data, io[1], of_updates, "add");
    return {share * of_data, {}, at_updates(share) * of_updates};
  }
};

}  // namespace

Table indexing_table() {
  return {
      define<GatherBy<ByElement>>("GatherElements", {2}, keeps_half),
      define<GatherBy<ByTuple>>("GatherND", {2}, keeps_half),
      define<Scatter<ByElement>>("Scatter", {3}, keeps_half),
      define<Scatter<ByElement>>("ScatterElements", {3}, keeps_half),
      define<Scatter<ByTuple>>("ScatterND", {3}, keeps_half),
  };
}

}  // namespace skerry::ops

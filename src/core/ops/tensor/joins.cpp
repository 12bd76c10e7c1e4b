// Operators that join tensors along an axis, or take one apart.

#include <algorithm>

#include "core/ops/common/gradients.h"
#include "core/ops/common/movement.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

/// Finds the parts of a whole, one after the other, as blocks of its rows.
class Parts {
 public:
  struct Part {
    Shape shape;
    StridedLayout alone;
    StridedLayout in_whole;
  };

  Parts(const Shape& whole, int axis)
      : rows_(element_count(whole, 0, axis)),
        inner_(element_count(whole, axis + 1, static_cast<int>(whole.size()))),
        row_size_(whole[axis] * inner_) {}

  /// The next `size` positions of the axis.
  Part next(Index size) {
    const Index columns = size * inner_;
    done_ += columns;
    return {{rows_, columns}, {{columns, 1}}, {{row_size_, 1}, done_ - columns}};
  }

 private:
  Index rows_;
  Index inner_;
  Index row_size_;
  Index done_ = 0;
};

struct Concat final : Operator {
  Index axis;

  explicit Concat(const Attributes& a) : axis(a.integer("axis")) {}

  void infer(Inference& io) const override {
    int rank = -1;
    DType dtype = DType::undefined;
    for (int i = 0; i < io.inputs(); ++i) {
      if (element_type(io, i) != DType::undefined) dtype = io.dtype(i);
      if (rank < 0) rank = io.type(i).rank();
    }
    if (dtype != DType::undefined) io.set_dtype(0, io.common_dtype(0, io.inputs() - 1));
    if (rank < 0) return;
    const int along = normalize_axis(axis, rank);
    Dims result = io.dims(0, rank);
    for (int i = 1; i < io.inputs(); ++i) {
      const Dims part = io.dims(i, rank);
      for (int a = 0; a < rank; ++a) {
        if (a == along) continue;
        require(!result[a].conflicts(part[a]),
                "axis {} of input {} should be {} like the ones before it, but is {}", a, i,
                result[a], part[a]);
        if (part[a].known() || !(result[a].known() || result[a].is_symbol())) result[a] = part[a];
      }
      result[along] = result[along] + part[along];
    }
    io.set(0, dtype, result);
    if (dtype == DType::i64 && along == 0 && is_trackable(result)) track(io);
  }

  static void track(Inference& io) {
    Dims elements;
    for (int i = 0; i < io.inputs(); ++i) {
      const Dims part = io.tracked(i) != nullptr ? *io.tracked(i) : Dims(io.size(i));
      elements.insert(elements.end(), part.begin(), part.end());
    }
    io.track(std::move(elements));
  }

  Kernel prepare(Binding& io) const override {
    if (io.size(0) == io.out_size()) return io.view();
    io.describe("strided copy");
    const int along = normalize_axis(axis, io.rank(0));
    if (along == io.rank(0) - 1) io.join_rows();
    Parts parts(io.out_shape(), along);
    std::vector<cpu::StridedCopy> copies;
    copies.reserve(io.inputs());
    for (int i = 0; i < io.inputs(); ++i) {
      auto [shape, alone, in_whole] = parts.next(io.dims(i)[along].value());
      copies.emplace_back(io.kernels(), io.dtype(0), std::move(shape), std::move(alone),
                          std::move(in_whole));
    }
    return [copies = std::move(copies)](const Frame& f) {
      for (std::size_t i = 0; i < copies.size(); ++i) {
        if (f.inputs[i].row_stride == 0) copies[i].run(f.pool, f.in(i), f.out());
      }
    };
  }

  Vars gradient(Backward& io) const override {
    const int along = normalize_axis(axis, io.rank(0));
    Vars sizes;
    for (int i = 0; i < io.inputs(); ++i) sizes.push_back(shape_of(io[i], along, along + 1));
    return io.builder.add(Op::Split, {io.gradient(), concat(sizes, 0)}, {{"axis", along}},
                          io.inputs());
  }
};

struct Split final : Operator {
  Index axis;
  std::optional<Index> count;  // Given, it lets the last part be smaller

  explicit Split(const Attributes& a) : axis(a.integer("axis", 0)) {
    if (a.has("num_outputs")) count = a.integer("num_outputs");
  }

  static Vars upgrade(Expansion& io) { return attributes_to_inputs(io, 13, 1, {"split"}); }

  Dims sizes(const Operands& io, Dim whole) const {
    const int parts = io.outputs();
    require(parts > 0, "it has no outputs");
    require(count.value_or(parts) == parts, "'num_outputs' is {}, but it has {} outputs",
            count.value_or(0), parts);
    if (io.has(1) && io.size(1) > 0) {
      require(io.size(1) == parts, "input 1 should list {} sizes, but lists {}", parts, io.size(1));
      Dims given = parts <= max_tracked_elements ? io.elements(1) : to_dims(io.ints(1));
      Dim total = 0;
      for (const Dim size : given) {
        require(size.value_or(0) >= 0, "the sizes should not be negative, but are {}", given);
        total = total + size;
      }
      require(!total.conflicts(whole), "the sizes {} should add up to {}", given, whole);
      return given;
    }
    if (!whole.known()) return Dims(parts, parts == 1 ? whole : Dim());
    const Index each = divide_up(whole.value(), parts);
    const Index last = whole.value() - each * (parts - 1);
    require(count ? last >= 0 : last == each, "cannot split {} into {} equal parts", whole, parts);
    Dims result(parts, each);
    result.back() = last;
    return result;
  }

  void infer(Inference& io) const override {
    const DType dtype = element_type(io, 0);
    for (int i = 0; i < io.outputs(); ++i) io.set_dtype(i, dtype);
    const int along = normalize_axis(axis, io.rank(0));
    Dims dims = io.dims(0);
    dims[along] = Dim();
    for (int i = 0; i < io.outputs(); ++i) io.set(i, dtype, dims);

    const Dims lengths = sizes(io, io.dims(0)[along]);
    std::optional<Parts> tracked;
    if (io.tracked(0) != nullptr && all_known(lengths)) tracked.emplace(io.shape(0), along);
    for (int i = 0; i < io.outputs(); ++i) {
      dims[along] = lengths[i];
      Type type{dtype, dims};
      if (tracked) {
        const Parts::Part part = tracked->next(lengths[i].value());
        type.elements = pick_elements(*io.tracked(0), part.shape, part.in_whole);
      }
      io.set(i, std::move(type));
    }
  }

  Kernel prepare(Binding& io) const override {
    if (io.outputs() == 1) return io.view();
    io.describe("strided copy");
    const int along = normalize_axis(axis, io.rank(0));
    Parts parts(io.shape(0), along);
    std::vector<cpu::StridedCopy> copies;
    copies.reserve(io.outputs());
    for (const Dim size : sizes(io, io.dims(0)[along])) {
      auto [shape, alone, in_whole] = parts.next(size.value());
      copies.emplace_back(io.kernels(), io.dtype(0), std::move(shape), std::move(in_whole),
                          std::move(alone));
    }
    return [copies = std::move(copies)](const Frame& f) {
      for (std::size_t i = 0; i < copies.size(); ++i) {
        if (f.out(i) != nullptr) copies[i].run(f.pool, f.in(0), f.out(i));
      }
    };
  }

  Vars gradient(Backward& io) const override {
    Vars parts;
    for (int i = 0; i < io.outputs(); ++i)
      parts.push_back(io.gradient(i) ? io.gradient(i) : zero_gradient(io.output(i)));
    return {concat(parts, axis)};
  }
};

}  // namespace

Table joins_table() {
  return {
      define<Concat>("Concat", {1, any_number}, keeps_half),
      define<Split>("Split", {1, 2}, keeps_half),
  };
}

}  // namespace skerry::ops

// Sequences of tensors, and optionals. An optional is its value, or a tensor without one.

#include "core/base/convert.h"
#include "core/ops/eager.h"
#include "core/ops/table.h"
#include "core/platform/memory.h"

namespace skerry::ops {
namespace {

/// The position in input `i`, counted from the front, which may be `last` at most.
Index position_in(const Evaluation& io, int i, Index last) {
  const Index length = std::ssize(items_of(io, 0));
  const Index position = io.has(i) ? sole_integer(io[i], "the position") : last;
  require(position >= -length && position <= last,
          "position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

struct SequenceEmpty final : Operator {
  void infer(Inference& io) const override {
    io.set(0, Type{.dtype = DType::sequence, .no_items = true});
  }
  Tensors evaluate(const Evaluation& /*io*/) const override { return {make_sequence({})}; }
};

struct SequenceConstruct final : Operator {
  void infer(Inference& io) const override {
    Type item = io.type(0);
    for (int i = 0; i < io.inputs(); ++i) item = either(item, io.type(i));
    io.set(0, sequence_of(item));
  }

  Tensors evaluate(const Evaluation& io) const override {
    return {make_sequence({io.inputs.begin(), io.inputs.end()})};
  }
};

struct SequenceInsert final : Operator {
  void infer(Inference& io) const override {
    io.set(0,
           sequence_of(io.type(0).no_items ? io.type(1) : either(item_of(io.type(0)), io.type(1))));
  }

  Tensors evaluate(const Evaluation& io) const override {
    return {with_item(io[0], position_in(io, 2, io[0].size()), io[1])};
  }
};

struct SequenceErase final : Operator {
  void infer(Inference& io) const override { io.set(0, sequence_of(item_of(io.type(0)))); }

  Tensors evaluate(const Evaluation& io) const override {
    return {without_item(io[0], position_in(io, 1, io[0].size() - 1))};
  }
};

struct SequenceAt final : Operator {
  void infer(Inference& io) const override { io.set(0, item_of(io.type(0))); }

  Tensors evaluate(const Evaluation& io) const override {
    const std::span<const Tensor> items = items_of(io, 0);
    return {items[position_in(io, 1, std::ssize(items) - 1)]};
  }
};

struct SequenceLength final : Operator {
  void infer(Inference& io) const override { io.set(0, DType::i64, {}); }

  Tensors evaluate(const Evaluation& io) const override {
    return {Tensor::of<Index>({}, {std::ssize(items_of(io, 0))})};
  }
};

struct SplitToSequence final : Operator {
  Index axis;
  bool keep_dims;

  explicit SplitToSequence(const Attributes& a)
      : axis(a.integer("axis", 0)), keep_dims(a.flag("keepdims", true)) {}

  void infer(Inference& io) const override {
    Type item{element_type(io, 0), io.type(0).dims};
    if (item.dims) {
      const auto size = item.dims->begin() + normalize_axis(axis, item.rank());
      *size = io.has(1) ? Dim() : 1;
      if (!io.has(1) && !keep_dims) item.dims->erase(size);
    }
    io.set(0, sequence_of(item));
  }

  static Ints sizes(const Evaluation& io, Index whole) {
    if (io.has(1) && io[1].rank() > 0) {
      require(io[1].rank() == 1 && is_integer(io[1].dtype()),
              "the sizes should be a list of integers");
      const Ints given = to_ints(io[1]);
      Dim total = 0;
      for (const Index size : given) {
        require(size >= 0, "the sizes should not be negative, but one is {}", size);
        total = total + size;
      }
      require(total == whole, "the sizes add up to {}, but should to {}", total, whole);
      return given;
    }
    const Index each = io.has(1) ? sole_integer(io[1], "the size") : 1;
    require(each > 0, "the size should be positive, but is {}", each);
    check_tensor_size(whole / each * sizeof(Tensor));
    Ints equal(whole / each, each);
    if (whole % each > 0) equal.push_back(whole % each);
    return equal;
  }

  Tensors evaluate(const Evaluation& io) const override {
    const Tensor& x = plain_tensor(io[0], "input 0");
    const int along = normalize_axis(axis, x.rank());
    Tensors items;
    Index first = 0;
    for (const Index size : sizes(io, x.shape()[along])) {
      items.push_back(io.has(1) || keep_dims ? part_of(x, along, first, size)
                                             : layer_of(x, along, first));
      first += size;
    }
    return {Tensor::of_sequence(std::move(items))};
  }
};

struct ConcatFromSequence final : Operator {
  Index axis;
  bool new_axis;

  explicit ConcatFromSequence(const Attributes& a)
      : axis(a.integer("axis")), new_axis(a.flag("new_axis")) {}

  void infer(Inference& io) const override {
    Type type = item_of(io.type(0));
    if (type.dims) {
      const auto size = type.dims->begin() + normalize_axis(axis, type.rank() + (new_axis ? 1 : 0));
      *(new_axis ? type.dims->emplace(size) : size) = Dim();
    }
    io.set(0, std::move(type));
  }

  Tensors evaluate(const Evaluation& io) const override {
    const std::span<const Tensor> items = items_of(io, 0);
    require(!items.empty(), "the sequence is empty");
    if (!new_axis) return {joined(items, normalize_axis(axis, items[0].rank()))};
    TensorStack stack;
    for (const Tensor& item : items) stack.push(item);
    return {stack.finish(axis)};
  }
};

/// It infers no type, since a loop may carry it and make it empty.
struct Optional final : Operator {
  Tensors evaluate(const Evaluation& io) const override { return {io.has(0) ? io[0] : Tensor()}; }
};

struct OptionalHasElement final : Operator {
  void infer(Inference& io) const override { io.set(0, DType::boolean, {}); }

  Tensors evaluate(const Evaluation& io) const override {
    return {scalar_tensor(io.has(0) ? 1 : 0, DType::boolean)};
  }
};

struct OptionalGetElement final : Operator {
  void infer(Inference& io) const override { io.set(0, io.type(0)); }

  Tensors evaluate(const Evaluation& io) const override {
    require(io.has(0), "the optional is empty");
    return {io[0]};
  }
};

}  // namespace

Table sequences_table() {
  return {
      define<SequenceEmpty>("SequenceEmpty", {0}),
      define<SequenceConstruct>("SequenceConstruct", {1, any_number}, keeps_half),
      define<SequenceInsert>("SequenceInsert", {2, 3}, keeps_half),
      define<SequenceErase>("SequenceErase", {1, 2}, keeps_half),
      define<SequenceAt>("SequenceAt", {2}, keeps_half),
      define<SequenceLength>("SequenceLength", {1}, keeps_half),
      define<SplitToSequence>("SplitToSequence", {1, 2}, keeps_half),
      define<ConcatFromSequence>("ConcatFromSequence", {1}, keeps_half),
      define<Optional>("Optional", {0, 1}, keeps_half),
      define<OptionalHasElement>("OptionalHasElement", {0, 1}, keeps_half),
      define<OptionalGetElement>("OptionalGetElement", {1}, keeps_half),
  };
}

}  // namespace skerry::ops

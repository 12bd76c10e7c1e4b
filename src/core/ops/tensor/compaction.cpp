// Operators that keep some elements, so that the size of their outputs depends on the data.

#include <algorithm>
#include <cstring>

#include "core/base/convert.h"
#include "core/base/geometry/strides.h"
#include "core/base/math/order_keys.h"
#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

struct NonZero final : Operator {
  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set(0, DType::i64, Dims(2));
    io.set(0, DType::i64, {io.rank(0), Dim()});
  }

  /// One byte for each element, which is 0 if that is zero or empty.
  static Tensor flags_of(const Tensor& x) {
    if (x.dtype() != DType::string) return converted(x, DType::boolean);
    Tensor flags(DType::boolean, x.shape());
    std::ranges::transform(x.values<std::string_view>(), flags.values<bool>().begin(),
                           [](std::string_view text) { return !text.empty(); });
    return flags;
  }

  Tensors evaluate(const Evaluation& io) const override {
    const Tensor x = flags_of(io[0]);
    const std::span flags(x.bytes(), x.byte_size());
    const Index count = x.size() - std::ranges::count(flags, std::byte{0});
    Tensor y(DType::i64, {x.rank(), count});
    Index* out = y.values<Index>().data();
    for (Index i = 0, found = 0; found < count; ++i) {
      if (flags[i] == std::byte{0}) continue;
      Index rest = i;
      for (int axis = x.rank() - 1; axis >= 0; rest /= x.shape()[axis--]) {
        out[axis * count + found] = rest % x.shape()[axis];
      }
      ++found;
    }
    return {y};
  }
};

Vars expand_compress(Expansion& io) {
  require(io.dtype(1) == DType::boolean && io.rank(1) == 1,
          "the condition should be a list of bool");
  const Var x = io.attributes.has("axis") ? io[0] : reshape(io[0], {-1});
  const Var kept = squeeze(call(Op::NonZero, {io[1]}), {0});
  return {call(Op::Gather, {x, kept}, {{"axis", io.attributes.integer("axis", 0)}})};
}

/// All NaNs count as one value, which sorts last.
struct Unique final : Operator {
  bool flattens;
  Index axis;
  bool sorted;

  explicit Unique(const Attributes& a)
      : flattens(!a.has("axis")), axis(a.integer("axis", 0)), sorted(a.flag("sorted", true)) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, element_type(io, 0));
    for (const int i : {1, 2, 3}) io.set(i, DType::i64, Dims(1));
    Dims dims = flattens ? Dims(1) : io.dims(0);
    dims[normalize_axis(axis, static_cast<int>(dims.size()))] = Dim();
    io.set(0, io.type(0).dtype, std::move(dims));
  }

  /// 0 to `count - 1`, in the order of `less`, and else in their own.
  static Ints order_by(Index count, FunctionRef<bool(Index, Index)> less) {
    Ints order = axes_between(0, count);
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return a < b ? !less(b, a) : less(a, b); });
    return order;
  }

  /// Numbers that compare as the elements do.
  static std::vector<std::uint64_t> keys_of(const Tensor& x) {
    std::vector<std::uint64_t> keys(x.size());
    if (x.dtype() != DType::string) {
      const Tensor numbers = x.dtype() == DType::boolean ? converted(x, DType::u8) : x;
      order_keys(numbers.dtype(), numbers.bytes(), 1, keys);
      return keys;
    }
    const auto text = x.values<std::string_view>();
    const Ints order = order_by(x.size(), [&](Index a, Index b) { return text[a] < text[b]; });
    for (Index i = 1; i < x.size(); ++i) {
      keys[order[i]] = keys[order[i - 1]] + (text[order[i]] != text[order[i - 1]] ? 1 : 0);
    }
    return keys;
  }

  /// The slices of `x` at `positions` along an axis.
  static Tensor take(const Tensor& x, int along, const Ints& positions) {
    const Fibers fibers = fibers_along(x.shape(), along);
    const Index row = fibers.inner * size_of(x.dtype());
    const Index count = std::ssize(positions);
    Shape shape = x.shape();
    shape[along] = count;
    Tensor y(x.dtype(), shape);
    for (Index i = 0; row > 0 && i < fibers.outer * count; ++i) {
      std::memcpy(y.bytes() + i * row,
                  x.bytes() + (i / count * fibers.size + positions[i % count]) * row, row);
    }
    return x.dtype() == DType::string ? y.clone() : y;
  }

  Tensors evaluate(const Evaluation& io) const override {
    require(io[0].dtype() != DType::sequence, "the input should be a tensor");
    const Tensor x = flattens ? io[0].reshaped({io[0].size()}) : io[0];
    const int along = normalize_axis(axis, x.rank());
    const Fibers fibers = fibers_along(x.shape(), along);
    Tensor inverse(DType::i64, {fibers.size});
    const std::vector<std::uint64_t> keys = keys_of(x);
    const auto less = [&](Index a, Index b) {
      for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
        const std::uint64_t* key = &keys[fibers.start(fiber)];
        if (key[a * fibers.inner] != key[b * fibers.inner]) {
          return key[a * fibers.inner] < key[b * fibers.inner];
        }
      }
      return false;
    };

    // Each slice first records where it first occurs. That position is then replaced by its number
    // among the unique slices.
    const std::span<Index> group = inverse.values<Index>();
    Ints firsts;
    for (const Index i : order_by(fibers.size, less)) {
      if (firsts.empty() || less(firsts.back(), i)) firsts.push_back(i);
      group[i] = firsts.back();
    }
    if (!sorted) std::ranges::sort(firsts);
    const Index count = std::ssize(firsts);
    Ints numbers(fibers.size);
    for (Index i = 0; i < count; ++i) numbers[firsts[i]] = i;
    Ints counts(count);
    for (Index& g : group) ++counts[g = numbers[g]];
    return {take(x, along, firsts), Tensor::of({count}, firsts), inverse,
            Tensor::of({count}, counts)};
  }
};

}  // namespace

Table compaction_table() {
  return {
      define<NonZero>("NonZero", {1}, keeps_half),
      define<expand_compress>("Compress", {2}, keeps_half),
      define<Unique>("Unique", {1}),
  };
}

}  // namespace skerry::ops

// Pack and Unpack: along one axis, each group of digits is one number in a stream of bits.

#include <bit>

#include "core/ops/tensor/bit_packing.h"

namespace skerry::ops {
namespace {

struct Pack final : BitPacking {
  DType word;

  explicit Pack(const Attributes& a)
      : BitPacking(a), word(dtype_from_onnx(a.integer("output_type", 2))) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, word);
    require(io.dtype(0) == DType::u8, "the codes should be uint8");
    Dims dims = io.dims(0);
    Dim& size = dims[normalize_axis(axis, io.rank(0))];
    size = words_for(size, word);
    io.set(0, word, std::move(dims));
  }
};

struct Unpack final : BitPacking {
  using BitPacking::BitPacking;

  void infer(Inference& io) const override {
    io.set(0, DType::u8, Dims(io.rank(0)));
    const Index count = io.integer(1);
    require(count >= 0, "the count is {}, but should not be negative", count);
    Dims dims = io.dims(0);
    Dim& size = dims[normalize_axis(axis, io.rank(0))];
    const Dim words = words_for(count, io.dtype(0));
    require(!size.conflicts(words), "{} codes take {} words, but there are {}", count, words, size);
    size = count;
    io.set(0, DType::u8, std::move(dims));
  }
};

}  // namespace

BitPacking::BitPacking(const Attributes& a)
    : axis(a.integer("axis", -1)), radix(a.integer("radix", 0)), group(a.integer("group_size", 0)) {
  if (a.has("bits")) {
    const Index bits = a.integer("bits");
    require(bits >= 1 && bits <= 8 && radix == 0 && group == 0,
            "'bits' should be from 1 to 8, and excludes 'radix' and 'group_size'");
    radix = Index{1} << bits;
    group = 1;
  }
  require(radix >= 2 && radix <= 256 && group > 0,
          "it needs 'bits', or a 'radix' from 2 to 256 and a positive 'group_size'");
  for (Index i = 0; i < group; ++i) {
    require(!__builtin_mul_overflow(limit, radix, &limit),
            "a group of {} digits in radix {} does not fit 63 bits", group, radix);
  }
  width = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(limit - 1)));
}

Table bit_packing_table() { return {define<Pack>("Pack", {1}), define<Unpack>("Unpack", {2})}; }

}  // namespace skerry::ops

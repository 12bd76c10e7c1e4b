// Pack and Unpack: along one axis, each group of digits is one number in a stream of bits.

#include <algorithm>
#include <bit>

#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct Packing : Operator {
  Index axis;
  Index radix;
  Index group;
  Index limit = 1;  // Of a group's number
  int width;        // Its bits

  explicit Packing(const Attributes& a)
      : axis(a.integer("axis", -1)),
        radix(a.integer("radix", 0)),
        group(a.integer("group_size", 0)) {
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

  Dim words_for(Dim digits, DType word) const {
    require(word == DType::u8 || word == DType::u32, "packed words should be uint8 or uint32");
    return ((digits + (group - 1)) / group * width + (bits_of(word) - 1)) / bits_of(word);
  }

  /// One line along the axis, in both tensors.
  struct Line {
    Index digits;
    Index stride;
    Index word_bytes;

    /// Where a byte of the stream lies.
    Index place(Index byte) const {
      return word_bytes == 1 ? byte * stride : byte / 4 * stride * 4 + byte % 4;
    }
  };

  void pack(const Line& line, Index bytes, const std::uint8_t* in, std::uint8_t* out) const {
    for (Index byte = 0; byte < bytes; ++byte) out[line.place(byte)] = 0;
    for (Index first = 0, bit = 0; first < line.digits; first += group, bit += width) {
      Index number = 0;
      for (Index i = std::min(first + group, line.digits) - 1; i >= first; --i) {
        const Index digit = in[i * line.stride];
        require(digit < radix, "the code {} should be below {}", digit, radix);
        number = number * radix + digit;
      }
      for (Index at = bit; number != 0; number >>= 8 - at % 8, at += 8 - at % 8)
        out[line.place(at / 8)] |= static_cast<std::uint8_t>((number & 0xff) << at % 8);
    }
  }

  void unpack(const Line& line, const std::uint8_t* in, std::uint8_t* out) const {
    for (Index first = 0, bit = 0; first < line.digits; first += group, bit += width) {
      std::uint64_t bits = 0;
      for (Index at = bit; at < bit + width; at += 8 - at % 8)
        bits |= std::uint64_t{in[line.place(at / 8)]} >> at % 8 << (at - bit);
      auto number = static_cast<Index>(bits & ((std::uint64_t{1} << width) - 1));
      require(number < limit, "the packed group {} should be below {}", number, limit);
      for (Index i = first; i < std::min(first + group, line.digits); ++i) {
        out[i * line.stride] = static_cast<std::uint8_t>(group == 1 ? number : number % radix);
        if (group > 1) number /= radix;
      }
    }
  }

  Kernel prepare(Binding& io) const final {
    if (io.out_size() == 0) return {};
    const bool packs = io.inputs() == 1;
    const Shape plain = packs ? io.shape(0) : io.out_shape();
    const Shape packed = packs ? io.out_shape() : io.shape(0);
    const int along = normalize_axis(axis, io.rank(0));
    const Line line = {plain[along], element_count(plain, along + 1, io.rank(0)),
                       bits_of(packs ? io.out_dtype() : io.dtype(0)) / 8};
    return [=, this, words = packed[along],
            lines = element_count(plain) / line.digits](const Frame& f) {
      f.pool.run_ranges(lines, 8 * line.digits, [&](Index begin, Index end, int) {
        for (Index i = begin; i < end; ++i) {
          const auto start = [&](Index n) {
            return i / line.stride * n * line.stride + i % line.stride;
          };
          const Index digit = start(line.digits);
          const Index byte = start(words) * line.word_bytes;
          const auto* in = f.in<std::uint8_t>(0);
          packs ? pack(line, words * line.word_bytes, in + digit, f.out<std::uint8_t>() + byte)
                : unpack(line, in + byte, f.out<std::uint8_t>() + digit);
        }
      });
    };
  }
};

struct Pack final : Packing {
  DType word;

  explicit Pack(const Attributes& a)
      : Packing(a), word(dtype_from_onnx(a.integer("output_type", 2))) {}

  void infer(Inference& io) const override {
    io.set_dtype(0, word);
    require(io.dtype(0) == DType::u8, "the codes should be uint8");
    Dims dims = io.dims(0);
    Dim& size = dims[normalize_axis(axis, io.rank(0))];
    size = words_for(size, word);
    io.set(0, word, std::move(dims));
  }
};

struct Unpack final : Packing {
  using Packing::Packing;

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

Table bit_packing_table() { return {define<Pack>("Pack", {1}), define<Unpack>("Unpack", {2})}; }

}  // namespace skerry::ops

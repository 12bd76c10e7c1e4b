// Operators on the bits of elements.

#include <algorithm>

#include "core/ops/common/elementwise.h"
#include "core/ops/common/movement.h"

namespace skerry::ops {
namespace {

struct OnIntegers : Operator {
  void infer(Inference& io) const final {
    infer_broadcast(io, io.common_dtype(0, 1));
    visit_integer(io.common_dtype(0, 1), [](auto) {});
  }
};

template <class Connective>
struct Bitwise final : OnIntegers {
  Kernel prepare(Binding& io) const override {
    return map_rows(
        io, visit_integer(io.dtype(0), []<class T>(T) { return row<std::make_unsigned_t<T>>(); }));
  }

  template <class T>
  static RowFunction row() {
    return row_function<T, T>([](T a, T b) { return static_cast<T>(Connective{}(a, b)); });
  }
};

struct BitwiseNot final : Operator {
  Vars expand(Expansion& io) const override {
    visit_integer(io.dtype(0), [](auto) {});
    Tensor ones(io.dtype(0), {});
    std::fill_n(ones.bytes(), ones.byte_size(), std::byte{0xff});
    return {call(Op::BitwiseXor, {io[0], io.builder.constant(ones)})};
  }
};

/// A shift that is negative, or as long as the type, leaves only the sign's fill.
struct BitShift final : OnIntegers {
  bool left;

  explicit BitShift(const Attributes& a) : left(a.choice("direction", {"LEFT", "RIGHT"}) == 0) {
    require(a.has("direction"), "the attribute 'direction' is missing");
  }

  template <class T>
  static RowFunction left_row() {
    return row_function<T, T>(
        [](T x, T n) { return static_cast<T>(n < 8 * sizeof(T) ? std::uint64_t{x} << n : 0); });
  }

  template <class T>
  static RowFunction right_row() {
    return row_function<T, std::make_unsigned_t<T>>([](T x, std::uint64_t n) {
      constexpr std::uint64_t last = 8 * sizeof(T) - 1;
      return static_cast<T>(n <= last ? x >> n : x >> last >> 1);
    });
  }

  Kernel prepare(Binding& io) const override {
    return map_rows(io, visit_integer(io.dtype(0), [&]<class T>(T) {
                      return left ? left_row<std::make_unsigned_t<T>>() : right_row<T>();
                    }));
  }
};

struct BitCast final : Operator {
  DType to;

  explicit BitCast(const Attributes& a) : to(dtype_from_onnx(a.integer("to"))) {}

  void infer(Inference& io) const override {
    element_type(io, 0);
    io.set(0, Type{to, io.type(0).dims});
    const DType from = io.dtype(0);
    require(from != DType::string && to != DType::string && bits_of(from) == bits_of(to),
            "{} and {} should be numbers with equally many bits", from, to);
  }

  Kernel prepare(Binding& io) const override {
    if (to != DType::boolean) return io.view();
    // A bool must be 0 or 1.
    return map_rows(io, row_function<std::uint8_t>([](std::uint8_t x) { return x != 0; }));
  }
};

}  // namespace

Table bits_table() {
  return {
      define<Bitwise<std::bit_and<>>>("BitwiseAnd", {2}, elementwise),
      define<Bitwise<std::bit_or<>>>("BitwiseOr", {2}, elementwise),
      define<Bitwise<std::bit_xor<>>>("BitwiseXor", {2}, elementwise),
      define<BitwiseNot>("BitwiseNot", {1}),
      define<BitShift>("BitShift", {2}, elementwise),
      define<BitCast>("BitCast", {1}, keeps_half),
  };
}

}  // namespace skerry::ops

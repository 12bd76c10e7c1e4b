#pragma once

#include <type_traits>

#include "core/base/error.h"
#include "skerry/dtype.h"

namespace skerry {

/// The type with ONNX's number `code`. Throws for one that Skerry lacks.
DType dtype_from_onnx(std::int64_t code);

/// Bits that one element takes in a file.
int bits_of(DType dtype);

bool is_float(DType dtype);
bool is_integer(DType dtype);
inline bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }

/// Calls `f(T{})` with the one of `Ts` that is `dtype`. Throws if none is.
template <class T, class... Ts, class F>
decltype(auto) visit_among(DType dtype, F&& f) {
  if constexpr (sizeof...(Ts) > 0) {
    if (dtype != dtype_of<T>) return visit_among<Ts...>(dtype, f);
  } else if (dtype != dtype_of<T>) {
    fail("elements of type {} are not supported here", name_of(dtype));
  }
  return f(T{});
}

template <class F>
decltype(auto) visit_float(DType dtype, F&& f) {
  return visit_among<float, double>(dtype, f);
}

template <class F>
decltype(auto) visit_integer(DType dtype, F&& f) {
  return visit_among<std::int64_t, std::int32_t, std::int16_t, std::int8_t, std::uint64_t,
                     std::uint32_t, std::uint16_t, std::uint8_t>(dtype, f);
}

/// Floats and integers that C++ has.
template <class F>
decltype(auto) visit_number(DType dtype, F&& f) {
  return is_float(dtype) ? visit_float(dtype, f) : visit_integer(dtype, f);
}

template <std::size_t Size>
struct [[gnu::may_alias]] Opaque {
  unsigned char bytes[Size];
};

/// For code that only moves elements: calls `f(T{})` with an opaque type of the right size.
template <class F>
decltype(auto) visit_width(DType dtype, F&& f) {
  switch (size_of(dtype)) {
    case 1: return f(Opaque<1>{});
    case 2: return f(Opaque<2>{});
    case 4: return f(Opaque<4>{});
    case 8: return f(Opaque<8>{});
    case 16: return f(Opaque<16>{});
    default: fail("expected a tensor, but got a {}", name_of(dtype));
  }
}

}  // namespace skerry

template <>
struct fmt::formatter<skerry::DType> : skerry::FormatAsText<fmt::formatter<skerry::DType>> {
  static std::string_view of(skerry::DType dtype) { return name_of(dtype); }
};

#include "backends/gpu/bind/expression/numbers.h"

#include <limits>

namespace skerry::gpu {

bool is_whole(DType dtype) { return is_integer(dtype) && bits_of(dtype) >= 8; }

DType widest_like(DType dtype) {
  if (!is_whole(dtype)) return dtype == DType::boolean ? DType::u64 : DType::f32;
  return visit_integer(dtype,
                       []<class T>(T) { return std::is_signed_v<T> ? DType::i64 : DType::u64; });
}

std::string_view wide_type(DType dtype) {
  const DType wide = widest_like(dtype);
  return wide == DType::f32 ? "float" : wide == DType::i64 ? "int64_t" : "uint64_t";
}

Bounds bounds_of(DType dtype) {
  if (dtype == DType::f32) return {"(-INFINITY_F32)", "INFINITY_F32"};
  const auto source = [&](auto x) {
    return format("{}({:#x}ul)", wide_type(dtype), static_cast<std::uint64_t>(Index{0} + x));
  };
  if (dtype == DType::boolean) return {source(0), source(1)};
  return visit_integer(dtype, [&]<class T>(T) {
    return Bounds{source(std::numeric_limits<T>::min()), source(std::numeric_limits<T>::max())};
  });
}

std::string number_objection(DType dtype) {
  const bool has_kernel = dtype == DType::f32 || dtype == DType::boolean || is_whole(dtype);
  return has_kernel ? "" : format("the GPU has no kernel for it in {}", dtype);
}

}  // namespace skerry::gpu

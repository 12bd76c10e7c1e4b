#include "core/base/dtype.h"

#include <array>

#include "skerry/tensor.h"

namespace skerry {
namespace {

enum class Kind { none, floating, integer, other };

struct DTypeInfo {
  std::string_view name = "undefined";
  int bits = 0;
  Kind kind = Kind::none;
};

constexpr auto table = [] {
  std::array<DTypeInfo, 256> infos{};
  const auto set = [&](DType dtype, std::string_view name, int bits, Kind kind) {
    infos[static_cast<std::size_t>(dtype)] = {name, bits, kind};
  };
  set(DType::f64, "float64", 64, Kind::floating);
  set(DType::f32, "float32", 32, Kind::floating);
  set(DType::f16, "float16", 16, Kind::floating);
  set(DType::bf16, "bfloat16", 16, Kind::floating);
  set(DType::f8e4m3fn, "float8_e4m3fn", 8, Kind::floating);
  set(DType::f8e4m3fnuz, "float8_e4m3fnuz", 8, Kind::floating);
  set(DType::f8e5m2, "float8_e5m2", 8, Kind::floating);
  set(DType::f8e5m2fnuz, "float8_e5m2fnuz", 8, Kind::floating);
  set(DType::f8e8m0, "float8_e8m0fnu", 8, Kind::floating);
  set(DType::f4e2m1, "float4_e2m1fn", 4, Kind::floating);
  set(DType::i64, "int64", 64, Kind::integer);
  set(DType::i32, "int32", 32, Kind::integer);
  set(DType::i16, "int16", 16, Kind::integer);
  set(DType::i8, "int8", 8, Kind::integer);
  set(DType::i4, "int4", 4, Kind::integer);
  set(DType::i2, "int2", 2, Kind::integer);
  set(DType::u64, "uint64", 64, Kind::integer);
  set(DType::u32, "uint32", 32, Kind::integer);
  set(DType::u16, "uint16", 16, Kind::integer);
  set(DType::u8, "uint8", 8, Kind::integer);
  set(DType::u4, "uint4", 4, Kind::integer);
  set(DType::u2, "uint2", 2, Kind::integer);
  set(DType::boolean, "bool", 8, Kind::other);
  set(DType::string, "string", 8 * sizeof(std::string_view), Kind::other);
  set(DType::sequence, "sequence", 8 * sizeof(Tensor), Kind::other);
  return infos;
}();

const DTypeInfo& info_of(DType dtype) { return table[static_cast<std::size_t>(dtype)]; }

}  // namespace

DType dtype_from_onnx(std::int64_t code) {
  require(code != 14 && code != 15,
          "complex numbers are not supported; export them as a last axis of two floats");
  const auto dtype = static_cast<DType>(code & 0xff);
  require(code > 0 && code < 255 && info_of(dtype).kind != Kind::none,
          "{} is not an ONNX element type that Skerry knows", code);
  return dtype;
}

int bits_of(DType dtype) { return info_of(dtype).bits; }
std::size_t size_of(DType dtype) { return static_cast<std::size_t>(bits_of(dtype) + 7) / 8; }
std::string_view name_of(DType dtype) { return info_of(dtype).name; }
bool is_float(DType dtype) { return info_of(dtype).kind == Kind::floating; }
bool is_integer(DType dtype) { return info_of(dtype).kind == Kind::integer; }

}  // namespace skerry

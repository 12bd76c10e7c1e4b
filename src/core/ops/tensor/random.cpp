// Operators that draw random numbers.

#include <bit>
#include <random>

#include "core/ops/tensor/generators.h"

namespace skerry::ops {
namespace {

DType chosen_dtype(const Operands& io, DType fallback) {
  return io.attributes.has("dtype") ? dtype_from_onnx(io.attributes.integer("dtype")) : fallback;
}

std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uint64_t{device()} << 32 | device();
}

}  // namespace

Random::Random(const Attributes& a)
    : seed_(a.has("seed") ? std::bit_cast<std::uint32_t>(a.real("seed")) : fresh_seed()) {}

void Noise::infer(Inference& io) const {
  const DType dtype = chosen_dtype(io, io.has(0) ? element_type(io, 0) : DType::f32);
  require(dtype == DType::undefined || is_float(dtype),
          "the output should hold floats, but would be {}; set 'dtype'", dtype);
  io.set_dtype(0, dtype);
  require(io.has(0) || io.attributes.has("shape"), "the attribute 'shape' is missing");
  io.set(0, dtype, io.has(0) ? io.dims(0) : to_dims(io.attributes.ints("shape")));
}

void Bernoulli::infer(Inference& io) const {
  const DType dtype = chosen_dtype(io, io.type(0).dtype);
  io.set(0, Type{dtype, io.type(0).dims});
  require(is_float(io.dtype(0)), "the probabilities should be floats");
  require(dtype != DType::string, "the output should hold numbers or bool");
}

void Multinomial::infer(Inference& io) const {
  const DType dtype = chosen_dtype(io, DType::i32);
  require(dtype == DType::i32 || dtype == DType::i64, "'dtype' should be int32 or int64");
  io.set(0, dtype, {io.dims(0, 2)[0], samples});
  require(io.dims(0, 2)[1] != 0, "there should be at least one class");
  float_dtype(io, 0, 0);
}

Table random_table() {
  return {
      define<Noise>("RandomNormal", {0}, random),
      define<Noise>("RandomUniform", {0}, random),
      define<Noise>("RandomNormalLike", {1}, random | keeps_half),
      define<Noise>("RandomUniformLike", {1}, random | keeps_half),
      define<Bernoulli>("Bernoulli", {1}, random | keeps_half),
      define<Multinomial>("Multinomial", {1}, random),
  };
}

}  // namespace skerry::ops

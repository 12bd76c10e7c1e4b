// Products with packed weights, against the plain product and the GEMM on the same weights as
// floats.

#include <cmath>
#include <cstring>

#include "backends/cpu/quantized/code_product.h"
#include "kernel_support.h"

namespace skerry::cpu {
namespace {

class CodeProducts : public KernelTest {
 protected:
  std::vector<std::byte> random_bytes(Index count, Index most) {
    std::vector<std::byte> bytes(count);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(between(0, most));
    return bytes;
  }

  void check(ops::PackedMatrix m, Index rows) {
    SCOPED_TRACE(format("{} rows, {} to {}, {} bits in blocks of {}", rows, m.depth, m.filters,
                        m.bits, m.block));
    const Index blocks = m.filters * m.blocks();
    const int top = (1 << m.bits) - 1;
    const auto codes = random_bytes(blocks * m.block_bytes(), 255);
    const auto zeros = random_bytes(blocks, top);
    const bool has_zeros = m.has_zero_points = one_in(2);
    const Guarded scales(1, blocks);
    fill(scales, 1.0F / static_cast<float>(top));
    const Guarded weights(m.filters, m.depth);
    for (Index f = 0; f < m.filters; ++f) {
      for (Index k = 0; k < m.depth; ++k) {
        const Index block = f * m.blocks() + k / m.block;
        const Index bit = (block * m.block + k % m.block) * m.bits;
        const int code = static_cast<int>(codes[bit / 8]) >> bit % 8 & top;
        const int zero = has_zeros ? static_cast<int>(zeros[block]) : m.middle();
        weights.at(f, k) = static_cast<float>(code - zero) * scales.data[block];
      }
    }

    const Guarded x(rows, m.depth);
    const Guarded bias(1, m.filters);
    const Guarded residual(rows, m.filters, among({0, 3}));
    fill(x, 1, !m.may_round_inputs && one_in(5));
    // Each block is then whole steps of its own scale, so rounding it loses nothing.
    for (Index i = 0; m.may_round_inputs && i < rows * m.depth; ++i) {
      const Index k = i % m.depth;
      const Index steps = k % m.block == 0 ? among({-127, 127}) : between(-127, 127);
      x.data[i] = std::ldexp(static_cast<float>(steps), -7 - static_cast<int>(k / m.block % 3));
    }
    fill(bias);
    fill(residual);
    const Epilogue epilogue = {one_in(3) ? nullptr : bias.data, one_in(2) ? residual.in() : Rows(),
                               activation()};
    const auto run = [&](const SharedConvolution& layer, const float* packed, ThreadPool& pool) {
      const Guarded scratch(1, layer->scratch_bytes() / Index{sizeof(float)});
      const Guarded y(rows, m.filters, among({0, 5}));
      layer->run(pool, {x.data, packed, epilogue, y.out(), scratch.bytes()});
      return y.dense();
    };
    const ConvShape shape = m.geometry().shape({rows, m.depth});
    const Tensor packed = pack_codes(kernels, three, m, codes.data(), scales.bytes(),
                                     has_zeros ? zeros.data() : nullptr);
    const float* words = packed.values<float>().data();
    const auto actual = run(make_code_product(kernels, m, shape, 1), words, one);
    const auto threaded = run(make_code_product(kernels, m, shape, 3), words, three);
    const Guarded panels(1, packed_size(kernels, Method::direct, shape));
    pack_weights(kernels, one, Method::direct, shape, weights.data, false, panels.data);
    const auto in_floats =
        run(make_convolution(kernels, Method::direct, shape, 1), panels.data, one);

    std::vector<float> sums(actual.size());
    plain_matmul(one, DType::f32, rows, m.depth, m.filters, x.data, {m.depth, 1}, weights.data,
                 {1, m.depth}, sums.data());
    const double error = sum_error(m.depth, static_cast<double>(m.depth) / 4 + 2);
    for (Index i = 0; i < std::ssize(sums); ++i) {
      const Index f = i % m.filters;
      const double sum = double{sums[i]} + (epilogue.bias != nullptr ? bias.data[f] : 0) +
                         (epilogue.residual.data != nullptr ? residual.at(i / m.filters, f) : 0);
      ASSERT_TRUE(agrees(actual[i], apply(epilogue.activation, sum), activated_error(sum, error)))
          << "element " << i;
      ASSERT_TRUE(agrees(actual[i], threaded[i], 0)) << "the result depends on the threads";
      ASSERT_TRUE(m.may_round_inputs || agrees(actual[i], in_floats[i], 0))
          << "the GEMM rounds otherwise";
    }
  }

  ThreadPool one{1};
  ThreadPool three{3};
};

TEST_P(CodeProducts, GiveTheSameForInputsThatRoundWithoutLoss) {
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    check({among({1, 7, 16, 40, 64, 150}), among({1, 13, 64, 100, 333, 600}), 4,
           among({8, 16, 32, 40, 128, 352}), true},
          among({1, 1, 2, 3, 6, 7, 17, 30}));
  }
}

TEST_P(CodeProducts, GiveWhatFloatWeightsGive) {
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    check({among({1, 7, 16, 40, 64, 150}), among({1, 13, 64, 100, 333}), one_in(2) ? 4 : 8,
           among({8, 16, 32, 40, 128, 352})},
          among({1, 1, 2, 3, 4, 5, 17}));
  }
  check({70, 1100, 4, 32}, 50);
  check({33, 520, 8, 544}, 49);
  check({600, 500, 4, 64}, 1);
}

INSTANTIATE_TEST_SUITE_P(Each, CodeProducts, testing::ValuesIn(supported_isas()), KernelTest::name);

}  // namespace
}  // namespace skerry::cpu

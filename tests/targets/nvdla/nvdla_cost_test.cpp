// The cost model against figures that others published. docs/targets/nvdla.md names the sources.

#include <gtest/gtest.h>

#include "targets/nvdla/compiler/compiler.h"

namespace skerry::nvdla::compiler {
namespace {

/// The layers of a Caffe network, with weights of zero: only sizes matter.
class Shapes {
 public:
  Operand input(Index channels, Index side) {
    return subnet_.inputs.emplace_back(tensor({1, channels, side, side}));
  }

  Operand conv(const Operand& x, Index filters, Index kernel, Index stride = 1, Index pad = 0) {
    Operand weights = tensor({filters, x.shape[1], kernel, kernel});
    weights.data = Tensor::zeros(DType::i8, weights.shape);
    return add(Op::Conv, {x, weights}, filters, (x.shape[2] + 2 * pad - kernel) / stride + 1,
               {{"strides", Ints(2, stride)}, {"pads", Ints(4, pad)}});
  }

  Operand pool(Op op, const Operand& x, Index kernel) {
    return add(op, {x}, x.shape[1], divide_up(x.shape[2] - kernel, 2) + 1,
               {{"kernel_shape", Ints(2, kernel)}, {"strides", Ints(2, 2)}, {"ceil_mode", 1}});
  }

  Operand sum(const Operand& a, const Operand& b) {
    return add(Op::Add, {a, b}, a.shape[1], a.shape[2], {});
  }

  double milliseconds(const Operand& output, const System& system) {
    subnet_.outputs = {output};
    double seconds = 0;
    for (const auto& cost : estimate(lower(subnet_).schedule, subnet_.layers.size(), system))
      seconds += cost.seconds;
    return 1000 * seconds;
  }

 private:
  Operand tensor(Shape shape) { return {next_++, "", std::move(shape), {DType::i8, {1}}}; }

  Operand add(Op op, std::vector<Operand> inputs, Index channels, Index side,
              Attributes attributes) {
    Operand result = tensor({1, channels, side, side});
    subnet_.layers.push_back({"", op, std::move(attributes), {}, std::move(inputs), {result}});
    return result;
  }

  offload::Subnet subnet_;
  ValueId next_ = 0;
};

double lenet_milliseconds(const System& system) {
  Shapes net;
  Operand x = net.input(1, 28);
  for (const Index filters : {20, 50}) x = net.pool(Op::MaxPool, net.conv(x, filters, 5), 2);
  return net.milliseconds(net.conv(net.conv(x, 500, 4), 10, 1), system);
}

double resnet50_milliseconds(const System& system) {
  Shapes net;
  Operand x = net.pool(Op::MaxPool, net.conv(net.input(3, 224), 64, 7, 2, 3), 3);
  for (Index width = 64; const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const Index stride = block == 0 && width > 64 ? 2 : 1;
      const Operand shortcut = block == 0 ? net.conv(x, 4 * width, 1, stride) : x;
      const Operand inner = net.conv(net.conv(x, width, 1, stride), width, 3, 1, 1);
      x = net.sum(shortcut, net.conv(inner, 4 * width, 1));
    }
    width *= 2;
  }
  return net.milliseconds(net.conv(net.pool(Op::AveragePool, x, 7), 1000, 1), system);
}

void expect_error(double estimated, double published, double percent) {
  std::printf("%.3f ms estimated, %.3f ms published\n", estimated, published);
  EXPECT_NEAR(100 * (estimated / published - 1), percent, 1);
}

/// A Zynq's logic at 150 MHz, whose memory port moves an atom a cycle.
constexpr System fpga = {150e6, 8 * 150e6};

TEST(NvdlaCost, HasTheDocumentedErrors) {
  expect_error(resnet50_milliseconds({}), 1000 / 7.3, -34);
  expect_error(resnet50_milliseconds(fpga), 507.72, -13);
  expect_error(lenet_milliseconds(fpga), 1.698, -37);
}

}  // namespace
}  // namespace skerry::nvdla::compiler

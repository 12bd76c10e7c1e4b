#include "core/ops/lowered/expression.h"

#include <gtest/gtest.h>

#include <cmath>

namespace skerry::ops {
namespace {

TEST(Expression, ItsPlainTwinComputesOneElement) {
  // a < b ? relu(a - b + 2) : floor(b)
  const Expression expression = {{
      {.input = 0},
      {.input = 1},
      {.op = Op::Less, .arguments = {0, 1}},
      {.op = Op::Sub, .arguments = {0, 1}, .arithmetic = Arithmetic::subtract},
      {.op = Op::Constant, .number = 2},
      {.op = Op::Add, .arguments = {3, 4}, .arithmetic = Arithmetic::add},
      {.op = Op::Relu, .arguments = {5}, .activation = {Activation::Kind::clamp, 0, INFINITY}},
      {.op = Op::Floor, .arguments = {1}},
      {.op = Op::Where, .arguments = {2, 6, 7}},
  }};
  const auto value = [&](float a, float b) { return expression.value_for(std::vector{a, b}); };
  EXPECT_EQ(value(1, 1.5F), 1.5F);
  EXPECT_EQ(value(1, 9), 0);
  EXPECT_EQ(value(4, 2.5F), 2);
  EXPECT_EQ(value(NAN, 2.5F), 2);
  EXPECT_EQ(expression.label(), "Less+Sub+Add+Relu+Floor+Where");
}

}  // namespace
}  // namespace skerry::ops

// Regular expressions.

#include "core/encoding/regex.h"

#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct RegexFullMatch final : Operator {
  RegexMatcher match;

  explicit RegexFullMatch(const Attributes& a) : match(compile_regex(a.text("pattern", ""))) {}

  void infer(Inference& io) const override { io.set(0, Type{DType::boolean, io.type(0).dims}); }

  Tensors evaluate(const Evaluation& io) const override {
    Tensor y(DType::boolean, io[0].shape());
    match(io[0].values<std::string_view>(), y.values<bool>());
    return {y};
  }
};

}  // namespace

Table regex_table() { return {define<RegexFullMatch>("RegexFullMatch", {1})}; }

}  // namespace skerry::ops

// The operators of ai.onnx.ml that select and recode features.

#include <cstring>
#include <unordered_map>

#include "core/base/convert.h"
#include "core/base/math/order_keys.h"
#include "core/ops/common/expansions.h"

namespace skerry::ops {
namespace {

/// A list comes out as a matrix of one row.
Vars expand_array_feature_extractor(Expansion& io) {
  const Var x = io.rank(0) == 1 ? unsqueeze(io[0], {0}) : io[0];
  return {call(Op::Gather, {x, reshape(io[1], {-1})}, {{"axis", -1}})};
}

Vars expand_binarizer(Expansion& io) {
  const Var x = is_float(io.dtype(0)) ? io[0] : cast(io[0], DType::f64);
  const Var threshold = scalar_like(x, io.attributes.real("threshold", 0));
  return {cast(call(Op::Greater, {x, threshold}), io.dtype(0))};
}

struct LabelEncoder final : Operator {
  Tensor keys;
  Tensor values;
  Tensor fallback;
  std::unordered_map<std::string, Index> positions;

  /// Version 1 lists classes, and maps from their names to their positions or back.
  static Vars upgrade(Expansion& io) {
    Attributes a = io.attributes;
    if (!a.has("classes_strings")) return {};
    const Strings classes = a.texts("classes_strings");
    const bool from_names = io.dtype(0) == DType::string;
    a.erase("classes_strings");
    a.set({from_names ? "keys_strings" : "values_strings", classes});
    a.set({from_names ? "values_int64s" : "keys_int64s", axes_between(0, std::ssize(classes))});
    return {call(io.node().op, {io[0]}, std::move(a))};
  }

  static Tensor list(const Attributes& a, const std::string& name) {
    if (a.has(name + "_tensor")) return a.tensor(name + "_tensor");
    if (a.has(name + "_strings")) {
      const Strings texts = a.texts(name + "_strings");
      return Tensor::of_strings({std::ssize(texts)}, texts);
    }
    if (a.has(name + "_floats")) {
      const Floats reals = a.reals(name + "_floats");
      return Tensor::of({std::ssize(reals)}, reals);
    }
    require(a.has(name + "_int64s"), "the attribute that lists the {} is missing", name);
    const Ints ints = a.ints(name + "_int64s");
    return Tensor::of({std::ssize(ints)}, ints);
  }

  static Tensor fallback_of(const Attributes& a, DType dtype) {
    if (a.has("default_tensor")) return a.tensor("default_tensor");
    if (dtype == DType::string)
      return Tensor::of_strings({}, {a.text("default_string", "_Unused")});
    return converted(is_float(dtype) ? Tensor::of<float>({}, {a.real("default_float", -0.0F)})
                                     : Tensor::of<Index>({}, {a.integer("default_int64", -1)}),
                     dtype);
  }

  /// Text that is the same for equal elements, and for all NaNs.
  static std::string key_at(const Tensor& x, Index i) {
    if (x.dtype() == DType::string) return std::string(x.values<std::string_view>()[i]);
    std::uint64_t key = 0;
    order_keys(x.dtype(), x.bytes() + i * size_of(x.dtype()), 1, {&key, 1});
    return {reinterpret_cast<const char*>(&key), sizeof(key)};
  }

  explicit LabelEncoder(const Attributes& a)
      : keys(list(a, "keys")), values(list(a, "values")), fallback(fallback_of(a, values.dtype())) {
    require(keys.size() == values.size(), "there are {} keys, but {} values", keys.size(),
            values.size());
    require(fallback.size() == 1 && fallback.dtype() == values.dtype(),
            "the default should be one {}, but is {}", values.dtype(), type_text(fallback));
    for (Index i = 0; i < keys.size(); ++i) positions[key_at(keys, i)] = i;
  }

  void infer(Inference& io) const override { io.set(0, Type{values.dtype(), io.type(0).dims}); }

  Tensors evaluate(const Evaluation& io) const override {
    const Tensor& x = io[0];
    require(x.dtype() == keys.dtype(), "the input should be {} like the keys", keys.dtype());
    Tensor y(values.dtype(), x.shape());
    const std::size_t width = size_of(y.dtype());
    for (Index i = 0; i < x.size(); ++i) {
      const auto found = positions.find(key_at(x, i));
      std::memcpy(
          y.bytes() + i * width,
          found == positions.end() ? fallback.bytes() : values.bytes() + found->second * width,
          width);
    }
    return {y.dtype() == DType::string ? y.clone() : y};
  }
};

}  // namespace

Table features_table() {
  return {
      define<expand_array_feature_extractor>("ai.onnx.ml.ArrayFeatureExtractor", {2}, keeps_half),
      define<expand_binarizer>("ai.onnx.ml.Binarizer", {1}),
      define<LabelEncoder>("ai.onnx.ml.LabelEncoder", {1}, keeps_half),
  };
}

}  // namespace skerry::ops

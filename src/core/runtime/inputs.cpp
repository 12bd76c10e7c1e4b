#include "core/runtime/inputs.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/shape.h"
#include "core/base/text.h"

namespace skerry {
namespace {

bool has_dtype(const ValueInfo& info, const Tensor& tensor) {
  return info.dtype == DType::undefined || info.dtype == tensor.dtype();
}

bool has_shape(const ValueInfo& info, const Shape& shape) {
  const auto fits = [](const Dimension& d, Index size) { return d.size < 0 || d.size == size; };
  return !info.shape || std::ranges::equal(*info.shape, shape, fits);
}

/// Many scripts write a scalar as `[x]`, which ONNX Runtime accepts.
bool is_wrapped_scalar(const ValueInfo& info, const Tensor& tensor) {
  return info.shape && info.shape->empty() && !info.sequence && tensor.rank() > 0 &&
         tensor.size() == 1;
}

bool is_acceptable(const ValueInfo& info, const Tensor& tensor) {
  if (info.sequence != (tensor.dtype() == DType::sequence)) return false;
  if (!info.sequence) {
    return has_dtype(info, tensor) &&
           (has_shape(info, tensor.shape()) || is_wrapped_scalar(info, tensor));
  }
  return std::ranges::all_of(tensor.values<Tensor>(),
                             [&](const Tensor& item) { return has_dtype(info, item); });
}

/// A likely cure, to follow a message.
std::string hint(const ValueInfo& info, const Tensor& tensor) {
  if (info.sequence || tensor.dtype() == DType::sequence) return "";
  if (!has_dtype(info, tensor)) return format("; convert it to {}", info.dtype);
  Shape shape = tensor.shape();
  shape.insert(shape.begin(), 1);
  if (has_shape(info, shape)) return "; add a batch axis in front";
  if (const Shape& s = tensor.shape(); s.size() == 4) {
    if (has_shape(info, {s[0], s[3], s[1], s[2]})) return "; move the channels to axis 1";
    if (has_shape(info, {s[0], s[2], s[3], s[1]})) return "; move the channels to the last axis";
  }
  return "";
}

std::size_t index_of(const std::vector<ValueInfo>& values, std::string_view name,
                     std::string_view kind) {
  const auto found = std::ranges::find(values, name, &ValueInfo::name);
  if (found != values.end()) return found - values.begin();
  fail("the model has no {} named '{}'; it has {}", kind, name, value_list(values));
}

}  // namespace

void check_inputs(const ModelInfo& info, std::span<const Tensor> inputs) {
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < info.inputs.size(); ++i) {
    const ValueInfo& declared = info.inputs[i];
    if (i >= inputs.size() || (!inputs[i].has_value() && !declared.optional)) {
      missing.push_back(format("'{}' ({})", declared.name, type_text(declared)));
    } else if (inputs[i].has_value() && !is_acceptable(declared, inputs[i])) {
      fail("the input '{}' should be {}, but is {}{}", declared.name, type_text(declared),
           type_text(inputs[i]), hint(declared, inputs[i]));
    }
  }
  if (!missing.empty()) {
    fail("the input{} {} {} missing", missing.size() > 1 ? "s" : "", join(missing),
         missing.size() > 1 ? "are" : "is");
  }
  require(inputs.size() == info.inputs.size(), "the model takes {} inputs, but got {}",
          info.inputs.size(), inputs.size());
}

std::span<const Tensor> as_declared(const ModelInfo& info, std::span<const Tensor> inputs,
                                    Tensors& storage) {
  check_inputs(info, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_wrapped_scalar(info.inputs[i], inputs[i])) continue;
    if (storage.empty()) storage.assign(inputs.begin(), inputs.end());
    storage[i] = inputs[i].reshaped({});
  }
  return storage.empty() ? inputs : storage;
}

std::size_t input_index(const ModelInfo& info, std::string_view name) {
  return index_of(info.inputs, name, "input");
}

std::size_t output_index(const ModelInfo& info, std::string_view name) {
  return index_of(info.outputs, name, "output");
}

}  // namespace skerry

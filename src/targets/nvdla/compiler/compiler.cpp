#include "targets/nvdla/compiler/compiler.h"

#include <cmath>

#include "core/base/dtype.h"

namespace skerry::nvdla::compiler {
namespace {

void check_format(const Operand& tensor) {
  const QuantParams& quant = tensor.quant;
  require(quant.is_quantized(), "'{}' is not quantized", tensor.name);
  require(quant.dtype == DType::i8 || quant.dtype == DType::u8,
          "'{}' is {}, and the accelerator has only 8-bit integers", tensor.name, quant.dtype);
  require(quant.scales.size() == 1, "'{}' has a scale for each channel", tensor.name);
  require(quant.scale() > 0 && std::isfinite(quant.scale()), "'{}' has the scale {}", tensor.name,
          quant.scale());
}

/// Whether the Add `sum` can be fused into `layer`, whose result is then neither rounded nor
/// stored.
bool can_fuse_residual(const Layer& layer, const Layer& sum) {
  const Operand& result = layer.out();
  const auto is_like = [&](const Operand& x) {
    return !x.is_constant() && x.shape == result.shape;
  };
  const Index zero = int8_params(result).zero_point();
  // A zero point at either end of int8 may stand for a ReLU or a ReLU6, which fusing would lose.
  return layer.macs() > 0 && !std::isfinite(layer.clamp.low) && !std::isfinite(layer.clamp.high) &&
         zero > -128 && zero < 127 && sum.op == Op::Add &&
         std::ranges::all_of(sum.inputs, is_like) &&
         sum.in(sum.in(0).id == result.id ? 0 : 1).quant == result.quant;
}

/// For each Add, the index of the layer that it is fused into. All other entries are -1.
std::vector<int> find_residuals(const offload::Subnet& subnet) {
  std::map<ValueId, std::vector<int>> readers;
  const auto count = static_cast<int>(subnet.layers.size());
  for (int i = 0; i < count; ++i) {
    for (const Operand& input : subnet.layers[i].inputs) readers[input.id].push_back(i);
  }
  for (const Operand& output : subnet.outputs) readers[output.id].clear();
  std::vector<int> products(count, -1);
  for (int i = 0; i < count; ++i) {
    const std::vector<int>& all = readers[subnet.layers[i].out().id];
    if (all.size() == 1 && can_fuse_residual(subnet.layers[i], subnet.layers[all[0]]))
      products[all[0]] = i;
  }
  return products;
}

}  // namespace

const LayerRules& operators() {
  static const LayerRules all = [] {
    LayerRules table = product_operators();
    table.merge(pool_operators());
    table.merge(elementwise_operators());
    table.merge(movement_operators());
    return table;
  }();
  return all;
}

void check_tensors(const Layer& layer) {
  std::vector<const Operand*> tensors = {&layer.out()};
  for (const Operand& input : layer.inputs) {
    if (input && !input.is_constant()) tensors.push_back(&input);
  }
  require(tensors.size() > 1, "all of its inputs are constants");
  const bool is_quantized =
      std::ranges::any_of(tensors, [](const Operand* x) { return x->quant.is_quantized(); });
  for (const Operand* tensor : tensors) {
    require(tensor->size() > 0, "'{}' is empty", tensor->name);
    if (is_quantized) check_format(*tensor);
    require(is_quantized || is_float(tensor->quant.dtype),
            "'{}' is {}, and the accelerator computes only what stands for real numbers",
            tensor->name, tensor->quant.dtype);
  }
}

LoweredSubnet lower(const offload::Subnet& subnet) {
  const std::vector<Layer>& layers = subnet.layers;
  const std::vector<int> products = find_residuals(subnet);
  Lowering l(subnet);
  std::vector<Feature> results(layers.size());
  std::vector<bool> is_stored(layers.size(), true);
  const auto lower_layer = [&](int i) {
    l.schedule.layer = i;
    operators().at(layers[i].op).lower(l, layers[i]);
  };
  try {
    for (int i = 0; i < std::ssize(layers); ++i) {
      if (std::ranges::count(products, i) > 0) continue;
      if (const int product = products[i]; product >= 0) {
        l.schedule.layer = product;
        is_stored[product] = !lower_with_residual(l, layers[product], layers[i]);
        if (!is_stored[product]) continue;
        lower_layer(product);
      }
      lower_layer(i);
    }
    for (int i = 0; i < std::ssize(layers); ++i) {
      l.schedule.layer = i;
      if (is_stored[i]) results[i] = l.any(layers[i].out());
    }
    for (const Operand& output : subnet.outputs) {
      const auto writer =
          std::ranges::find(layers, output.id, [](const Layer& layer) { return layer.out().id; });
      l.schedule.layer = static_cast<int>(writer - layers.begin());
      const Feature feature = l.any(output);
      DlaBuffer& buffer = l.claim(feature);
      buffer.role = DlaBuffer::Role::output;
      l.schedule.outputs.push_back(
          {output.name, static_cast<int>(&buffer - l.schedule.buffers.data())});
    }
  } catch (const Error& error) {
    throw offload::LayerRejected{layers[l.schedule.layer].name, error.what()};
  }
  return {std::move(l.schedule), std::move(results)};
}

}  // namespace skerry::nvdla::compiler

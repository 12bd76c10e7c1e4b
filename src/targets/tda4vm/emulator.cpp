#include "targets/tda4vm/accelerator.h"

#include "core/base/interrupt.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "quantize/model/roles.h"
#include "targets/tda4vm/kernels.h"

namespace skerry::tda4vm {
namespace {

LayerKernel kernel_of(const Layer& layer) {
  const auto limits = operators().find(layer.op);
  require(limits != operators().end(), "the chip lacks {}", printable(layer.op.name()));
  if (limits->second != nullptr) limits->second(layer);
  check_formats(layer);
  require(layer.in(0).is_constant() || layer.in(0).quant.is_quantized(), "it is not quantized");
  if (is_product(layer)) return product(layer);
  const OpType& op = layer.op;
  if (op.is_any_of({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Max})) return binary(layer);
  if (op.is_any_of({Op::Clip, Op::Identity, Op::Relu})) return clamp(layer);
  if (op.is_any_of({Op::AveragePool, Op::GlobalAveragePool})) return average(layer);
  if (op.is_any_of({Op::InstanceNormalization, Op::LayerNormalization}))
    return normalization(layer);
  if (op.is_any_of({Op::Concat, Op::Pad})) return concatenation(layer);
  if (op == Op::PRelu) return prelu(layer);
  if (op == Op::Softmax) return softmax(layer);
  if (op == Op::BatchNormalization) return batch_normalization(layer);
  if (op == Op::Resize) return resize(layer);
  const bool moves = quantization::role_of(op).kind == quantization::Kind::moves;
  return moves || op == Op::ArgMax ? selection(layer) : table(layer);
}

class IntegerEmulator final : public offload::Emulator {
 public:
  explicit IntegerEmulator(offload::Subnet subnet) : subnet_(std::move(subnet)) {
    for (const Layer& layer : subnet_.layers) {
      try {
        kernels_.push_back(kernel_of(layer));
      } catch (const Error& error) {
        fail("cannot emulate the layer '{}': {}", printable(layer.name), error.what());
      }
      for (const Operand& x : layer.inputs) last_reader_[x.id] = &layer;
    }
    for (const Operand& y : subnet_.outputs) last_reader_[y.id] = nullptr;
  }

  Tensors run(std::span<const Tensor> inputs, ThreadPool& pool,
              const offload::LayerObserver& watcher) const override {
    std::map<ValueId, Tensor> live;
    for (std::size_t i = 0; i < inputs.size(); ++i) live[subnet_.inputs[i].id] = inputs[i];
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      check_interrupt();
      const Layer& layer = subnet_.layers[i];
      const auto tensor_of = [&](const Operand& x) {
        return x && !x.is_constant() ? live.at(x.id) : x.data;
      };
      const Tensors results = kernels_[i](mapped(layer.inputs, tensor_of), pool);
      for (const Operand& x : layer.inputs) {
        if (last_reader_.at(x.id) == &layer) live.erase(x.id);
      }
      for (std::size_t k = 0; k < results.size(); ++k) {
        const Operand& y = layer.outputs[k];
        if (!y) continue;
        live[y.id] = results[k];
        if (watcher) watcher(layer.name, results[k], y.quant);
      }
    }
    return mapped(subnet_.outputs, [&](const Operand& y) { return live.at(y.id); });
  }

 private:
  offload::Subnet subnet_;
  std::vector<LayerKernel> kernels_;
  std::map<ValueId, const Layer*> last_reader_;
};

}  // namespace

std::unique_ptr<offload::Emulator> open_emulator(const offload::Subnet& subnet,
                                                 std::string_view /*binary*/) {
  return std::make_unique<IntegerEmulator>(subnet);
}

}  // namespace skerry::tda4vm

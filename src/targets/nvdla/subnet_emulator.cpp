#include "targets/nvdla/accelerator.h"

#include <mutex>

#include "targets/nvdla/compiler/compiler.h"
#include "targets/nvdla/simulator.h"

namespace skerry::nvdla {
namespace {

using compiler::Feature;
using offload::Operand;

/// Converts between int8 and uint8, whose values are 128 higher.
Tensor recoded(const Tensor& numbers, DType dtype, const Shape& shape) {
  if (numbers.dtype() == dtype) return numbers.reshaped(shape);
  Tensor result(dtype, shape);
  std::transform(numbers.bytes(), numbers.bytes() + numbers.size(), result.bytes(),
                 [](std::byte number) { return number ^ std::byte{0x80}; });
  return result;
}

void check_ports(const std::vector<Operand>& wanted,
                 const std::vector<Loadable::TensorDesc>& ports) {
  const auto is_same = [](const Operand& operand, const Loadable::TensorDesc& port) {
    return operand.size() == Index{port.c} * port.h * port.w;
  };
  require(std::ranges::equal(wanted, ports, is_same),
          "the loadable has other inputs or outputs than its subgraph; compile the model again");
}

/// Keeps everything that a run writes. The loadable itself reuses its memory, and so loses earlier
/// results.
struct Recording {
  void put(const Feature& feature, const Tensor& numbers) {
    pack_features(feature.layout, numbers.values<std::int8_t>().data(), start_of(feature));
  }

  Tensor get(const Feature& feature) {
    Tensor numbers(DType::i8, {feature.layout.elements()});
    unpack_features(feature.layout, start_of(feature), numbers.values<std::int8_t>().data());
    return numbers;
  }

  std::int8_t* start_of(const Feature& feature) {
    const Feature place = schedule.resolved(feature);
    std::vector<std::int8_t>& bytes = buffers[place.buffer];
    bytes.resize(schedule.buffers[place.buffer].layout.extent());
    return bytes.data() + place.offset;
  }

  const compiler::Schedule& schedule;
  std::map<int, std::vector<std::int8_t>> buffers;
};

class SubnetEmulator final : public offload::Emulator {
 public:
  SubnetEmulator(offload::Subnet subnet, std::string_view loadable)
      : subnet_(std::move(subnet)),
        hash_(std::hash<std::string_view>()(loadable)),
        simulator_(loadable) {
    check_ports(subnet_.inputs, simulator_.inputs());
    check_ports(subnet_.outputs, simulator_.outputs());
  }

  Tensors run(std::span<const Tensor> inputs, ThreadPool& pool,
              const offload::LayerObserver& watcher) const override {
    Tensors numbers;
    for (const Tensor& input : inputs) numbers.push_back(recoded(input, DType::i8, input.shape()));
    Tensors outputs = watcher ? watch(numbers, pool, watcher) : simulator_.run(numbers, pool);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = recoded(outputs[i], subnet_.outputs[i].quant.dtype, subnet_.outputs[i].shape);
    return outputs;
  }

 private:
  /// A loadable does not name its layers. Compiling the subnet again recovers them, provided that
  /// it gives the same bytes.
  const compiler::LoweredSubnet& lowered() const {
    std::call_once(once_, [&] {
      lowered_ = compiler::lower(subnet_);
      compiler::Linked linked = compiler::link(lowered_.schedule);
      require(std::hash<std::string_view>()(write(linked.loadable)) == hash_,
              "the loadable is not one that this version of Skerry writes, so its layers cannot "
              "be told apart; compile the model again");
      first_ops_ = std::move(linked.first_ops);
    });
    return lowered_;
  }

  Tensors watch(const Tensors& inputs, ThreadPool& pool,
                const offload::LayerObserver& watcher) const {
    const compiler::Schedule& schedule = lowered().schedule;
    Recording recording{schedule};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const int buffer = schedule.inputs[i].buffer;
      recording.put({buffer, 0, schedule.buffers[buffer].layout}, inputs[i]);
    }
    Tensors outputs = simulator_.run(inputs, pool, [&](int task, int op, const Tensor& written) {
      recording.put(schedule.ops[first_ops_[task] + op].dst, written);
    });
    for (std::size_t i = 0; i < subnet_.layers.size(); ++i) {
      if (!lowered_.results[i].is_stored()) continue;
      const Operand& result = subnet_.layers[i].out();
      watcher(subnet_.layers[i].name,
              recoded(recording.get(lowered_.results[i]), result.quant.dtype, result.shape),
              result.quant);
    }
    return outputs;
  }

  offload::Subnet subnet_;
  std::size_t hash_;
  Simulator simulator_;
  mutable std::once_flag once_;
  mutable compiler::LoweredSubnet lowered_;
  mutable std::vector<int> first_ops_;
};

}  // namespace

std::unique_ptr<offload::Emulator> emulate(const offload::Subnet& subnet,
                                           std::string_view loadable) {
  return std::make_unique<SubnetEmulator>(subnet, loadable);
}

}  // namespace skerry::nvdla

#include "core/platform/files/blob.h"
#include "targets/common/checksum.h"
#include "targets/offload/compiler/plan.h"

namespace skerry::offload {
namespace {

/// Sums of a graph's structure and of its numbers.
struct Fingerprint {
  std::uint32_t structure = 0;
  std::uint32_t numbers = 0;

  void add_text(std::string_view text) {
    structure = crc_of(text, crc_of(std::to_string(text.size()), structure));
  }

  template <class T>
  void add(const T& value) {
    add_text(format("{}", value));
  }

  template <class T>
  void add(const std::vector<T>& values) {
    add(values.size());
    for (const T& value : values) add(value);
  }

  void add(const Tensor& tensor) {
    add(name_of(tensor.dtype()));
    add(tensor.shape());
    if (tensor.dtype() == DType::string) {
      for (const std::string_view text : tensor.values<std::string_view>()) add_text(text);
    } else if (tensor.dtype() != DType::sequence) {
      numbers = crc_of(as_text({tensor.bytes(), tensor.byte_size()}), numbers);
    }
  }

  void add(const Subgraph& graph) { add(*graph); }

  void add(const Graph& graph) {
    for (const Value& value : graph.values) {
      if (value.data.has_value()) add(value.data);
    }
    for (const Node& node : graph.nodes) {
      add_text(node.op.name());
      add(node.inputs);
      add(node.outputs);
      for (const Attribute& attribute : node.attributes) {
        add_text(attribute.name);
        std::visit([&](const auto& value) { add(value); }, attribute.value);
      }
    }
    add(graph.inputs);
    add(graph.outputs);
  }
};

}  // namespace

std::string fingerprint(const Model& model) {
  Fingerprint sums;
  sums.add(model.graph);
  for (const auto* ports : {&model.info.inputs, &model.info.outputs}) {
    for (const ValueInfo& port : *ports) sums.add_text(port.name);
  }
  return format("{:08x}{:08x}", sums.structure, sums.numbers);
}

}  // namespace skerry::offload

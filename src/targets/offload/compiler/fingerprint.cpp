#include "core/graph/hash_values.h"
#include "core/platform/files/blob.h"
#include "targets/common/checksum.h"
#include "targets/offload/compiler/split_plan.h"

namespace skerry::offload {
namespace {

/// One CRC of a graph's structure, written as text, and one of its tensors' bytes.
struct GraphChecksums {
  std::uint32_t structure = 0;
  std::uint32_t numbers = 0;

  void add(std::string_view text) {
    structure = crc_of(text, crc_of(std::to_string(text.size()), structure));
  }

  void add(ByteSpan elements) { numbers = crc_of(as_text(elements), numbers); }

  template <class T>
  void add_plain(const T& value) {
    add(format("{}", value));
  }

  template <class T>
  void add_plain(const std::vector<T>& values) {
    add_plain(values.size());
    for (const T& value : values) add_plain(value);
  }

  void add_type(const Tensor& tensor) {
    add(name_of(tensor.dtype()));
    add_plain(tensor.shape());
  }

  void add_graph(const Graph& graph) {
    for (const Value& value : graph.values) {
      if (value.data.has_value()) hash_tensor(*this, value.data);
    }
    for (const Node& node : graph.nodes) {
      add(node.op.name());
      add_plain(node.inputs);
      add_plain(node.outputs);
      for (const Attribute& attribute : node.attributes) hash_attribute(*this, attribute);
    }
    add_plain(graph.inputs);
    add_plain(graph.outputs);
  }
};

}  // namespace

std::string fingerprint(const Model& model) {
  GraphChecksums sums;
  sums.add_graph(model.graph);
  for (const auto* ports : {&model.info.inputs, &model.info.outputs}) {
    for (const ValueInfo& port : *ports) sums.add(port.name);
  }
  return format("{:08x}{:08x}", sums.structure, sums.numbers);
}

}  // namespace skerry::offload

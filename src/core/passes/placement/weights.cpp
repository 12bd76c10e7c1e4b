// A model on a device should not also fill the host's memory. Branches that share a weight on the
// host share it on the device too.

#include <map>

#include "core/backend/transfer.h"
#include "core/passes/placement/placement.h"

namespace skerry::passes {
namespace {

/// The planner and the binders read the elements of small constants.
constexpr std::size_t most_kept_bytes = 1024;

/// By the address and size that the elements had on the host. All constants were alive at once, so
/// no address stands for two.
using Uploaded = std::map<std::pair<const std::byte*, std::size_t>, std::shared_ptr<const void>>;

void upload_weights(Graph& graph, const Backend& device, Uploaded& uploaded) {
  std::vector<bool> host_reads(graph.values.size());
  std::vector<bool> device_reads(graph.values.size());
  for (const ValueId id : graph.results()) host_reads[id] = true;
  for (Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != no_value) (node.backend != nullptr ? device_reads : host_reads)[id] = true;
    }
    for (const Attribute& attribute : Attributes(node.attributes)) {
      const auto* original = std::get_if<Subgraph>(&attribute.value);
      if (original == nullptr || node.deferred) continue;
      const auto body = std::make_shared<Graph>(**original);
      upload_weights(*body, device, uploaded);
      node.attributes.set({attribute.name, Subgraph(body)});
    }
  }
  for (std::size_t id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    Tensor& data = value.data;
    if (value.role != Role::constant || host_reads[id] || !device_reads[id] ||
        data.byte_size() <= most_kept_bytes) {
      continue;
    }
    std::shared_ptr<const void>& buffer = uploaded[{data.bytes(), data.byte_size()}];
    if (buffer == nullptr) buffer = copy_to(&device, data, nullptr).owner();
    data = Tensor::view(data.dtype(), data.shape(), nullptr, buffer);
    value.backend = &device;
  }
}

}  // namespace

void upload_weights(Graph& graph, const Backend& device) {
  Uploaded uploaded;
  upload_weights(graph, device, uploaded);
}

}  // namespace skerry::passes

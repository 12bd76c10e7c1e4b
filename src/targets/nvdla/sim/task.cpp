#include "targets/nvdla/sim/task.h"

#include "core/base/interrupt.h"

namespace skerry::nvdla::sim {
namespace {

constexpr std::array<std::string_view, engine_count> engine_names = {
    "BDMA", "convolution", "SDP", "PDP", "CDP", "Rubik"};

void add_op(Task& task, std::string_view kind, FunctionRef<std::unique_ptr<SimulatedOp>()> make) {
  check_interrupt();
  try {
    task.ops.push_back(make());
  } catch (const Error& error) {
    fail("op {} ({}): {}", task.ops.size(), kind, error.what());
  }
}

void check_network(const Loadable& file, const DlaNetwork& network, const Addresses& addresses) {
  require(network.roi_count == 1 && network.dynamic_roi == 0,
          "it has regions of interest, which the simulator does not model");
  require_within("its number of ops", network.op_count, 1, max_ops);
  const auto& contents = file.memories[addresses.memory("its graph", network.graph)].contents;
  require(std::ranges::all_of(contents,
                              [](const Loadable::Memory::Content& content) {
                                return content.blob.find("dep_graph") != std::string::npos;
                              }),
          "the name of its graph's blob lacks 'dep_graph', so NVIDIA's runtime would not restore "
          "its counts for a second run");
}

void load_dla(const Loadable& file, const Addresses& addresses, Task& task) {
  const auto network = addresses.descriptor<DlaNetwork>("its network", 0);
  check_network(file, network, addresses);
  std::vector<GraphEntry> graph;
  ConvMaker convolutions;
  for (int i = 0; i < network.op_count; ++i) {
    const DlaEngine engine =
        graph.emplace_back(addresses.descriptor<GraphEntry>("its graph", network.graph, i)).engine;
    require(index_of(engine) < engine_count, "op {} has an unknown engine", i);
    const auto op = [&]<class T>(const T&) {
      return addresses.descriptor<T>("its descriptor", network.op_list, i, op_slot);
    };
    const auto surface = [&]<class T>(const T&) {
      return addresses.descriptor<T>("its surface", network.surface_list, i, surface_slot);
    };
    add_op(task, engine_names[index_of(engine)], [&]() -> std::unique_ptr<SimulatedOp> {
      switch (engine) {
        case DlaEngine::conv:
          return convolutions.make({op(ConvOp()), surface(ConvSurface())}, addresses);
        case DlaEngine::sdp: return make_sdp(op(SdpOp()), surface(SdpSurface()), addresses);
        case DlaEngine::pdp: return make_pdp(op(PdpOp()), surface(PdpSurface()), addresses);
        case DlaEngine::cdp: fail("the simulator does not model that engine; keep LRN on the CPU");
        default: fail("nv_small lacks that engine");
      }
    });
  }
  task.events.emplace(network, graph, task.ops);
}

void load_cpu(const Addresses& addresses, Task& task) {
  const auto network = addresses.descriptor<CpuNetwork>("its network", 0);
  for (int i = 0; i < network.op_count; ++i) {
    add_op(task, "CPU", [&] {
      return make_cpu_op(
          addresses.descriptor<CpuOp>("its descriptor", network.op_list, i),
          addresses.descriptor<CpuBuffers>("its buffer list", network.buffer_list, i), addresses);
    });
  }
}

}  // namespace

Task load_task(const Loadable& file, int id, Memories& memories) {
  const Loadable::Task& entry = file.tasks[id];
  const Addresses addresses(file, entry, memories);
  Task task = {id};
  switch (entry.interface) {
    case Interface::dla: load_dla(file, addresses, task); break;
    case Interface::emulator: load_cpu(addresses, task); break;
    default: fail("it is neither for the DLA nor for the CPU");
  }
  return task;
}

}  // namespace skerry::nvdla::sim

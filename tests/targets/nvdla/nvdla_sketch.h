#pragma once

#include "nvdla_support.h"
#include "targets/nvdla/layout.h"

namespace skerry::nvdla {

/// Builds a loadable of one DLA task, in which each cube has a memory of its own. Each op waits for
/// the one before it to complete, or takes its stream.
class Sketch {
 public:
  Sketch() {
    for (const char* name : {"network", "dep_graph", "ops", "surfaces"}) {
      add_blob({name, Interface::dla, static_cast<Loadable::Blob::Kind>(file_.blobs.size() + 1),
                firmware_version});
    }
  }

  static Cube streamed(const FeatureLayout& layout) {
    Cube cube = cube_at(-1, layout);
    cube.place = Place::streamed;
    return cube;
  }

  Cube constant(const FeatureLayout& layout, const std::string& bytes) {
    Cube cube =
        cube_at(add_blob({.name = format("blob {}", file_.blobs.size()), .data = bytes}), layout);
    cube.size = bytes.size();
    return cube;
  }

  /// An input or an output.
  Cube port(std::uint16_t flags, const FeatureLayout& layout, Index bytes = 0) {
    Loadable::Memory memory = {flags, static_cast<std::uint64_t>(std::max(bytes, layout.extent()))};
    memory.bind_id = std::ranges::count(file_.memories, flags, &Loadable::Memory::flags);
    memory.tensor = file_.tensors.size();
    const Cube cube = cube_at(add_memory(memory), layout);
    file_.tensors.push_back(
        {format("port {}", memory.tensor), static_cast<std::uint16_t>(cube.address), memory.size, 0,
         1, cube.channels, cube.height, cube.width, cube.line_stride, cube.surface_stride});
    return cube;
  }

  template <class Op, class Surface>
  void add(DlaEngine engine, const Op& op, const Surface& surface) {
    const auto index = static_cast<std::int16_t>(graph_.size());
    GraphEntry entry = {.index = index, .engine = engine};
    const auto link = [&](GraphEntry& from, Event event) {
      entry.dependency_count += from.consumers[index_of(engine)].index == -1 ? 1 : 0;
      from.consumers[index_of(engine)] = {index, event};
    };
    const auto last =
        std::ranges::find(graph_.rbegin(), graph_.rend(), engine, &GraphEntry::engine);
    if (last != graph_.rend()) link(*last, Event::programmed);
    if (last == graph_.rend()) network_.first_ops[index_of(engine)] = index;
    if (index > 0)
      link(graph_.back(),
           surface.src.place == Place::streamed ? Event::programmed : Event::completed);
    graph_.push_back(entry);
    append(file_.blobs[2].data, op, op_slot);
    append(file_.blobs[3].data, surface, surface_slot);
  }

  /// Fills in what follows from the cubes.
  void add_conv(ConvOp op, const ConvSurface& s) {
    op.input_width = s.src.width;
    op.input_height = s.src.height;
    op.input_channels = s.src.channels;
    op.kernel_width = s.weights.width;
    op.kernel_height = s.weights.height;
    op.kernel_channels = s.weights.channels;
    op.output_width = s.dst.width;
    op.output_height = s.dst.height;
    op.bytes_per_kernel = s.weights.width * s.weights.height * s.weights.channels;
    add(DlaEngine::conv, op, s);
  }

  std::string bytes() const {
    Loadable file = file_;
    DlaNetwork network = network_;
    network.op_count = graph_.size();
    append(file.blobs[0].data, network);
    for (const GraphEntry& entry : graph_) append(file.blobs[1].data, entry);
    for (int i = 0; i < 4; ++i) file.memories[i].size = file.blobs[i].data.size();
    return write(file);
  }

 private:
  static Cube cube_at(int address, const FeatureLayout& layout) {
    Cube cube;
    cube.address = static_cast<std::int16_t>(address);
    cube.width = layout.width;
    cube.height = layout.height;
    cube.channels = layout.channels;
    cube.line_stride = layout.line_stride;
    cube.surface_stride = layout.surface_stride;
    return cube;
  }

  int add_memory(const Loadable::Memory& memory) {
    const auto id = static_cast<std::uint16_t>(file_.memories.size());
    file_.memories.push_back(memory);
    file_.addresses.push_back({id, 0, memory.size});
    file_.tasks[0].addresses.push_back(id);
    return id;
  }

  int add_blob(const Loadable::Blob& blob) {
    file_.blobs.push_back(blob);
    return add_memory({Loadable::Memory::constant, blob.data.size(), {{blob.name}}});
  }

  Loadable file_ = {.tasks = {{}}, .submits = {{{0}}}};
  DlaNetwork network_ = {.op_list = 2, .surface_list = 3, .graph = 1};
  std::vector<GraphEntry> graph_;
};

}  // namespace skerry::nvdla

#include "targets/nvdla/compiler/compiler.h"

#include <limits>

#include "core/runtime/memory_plan.h"

namespace skerry::nvdla::compiler {
namespace {

using Kind = Loadable::Blob::Kind;
using Memory = Loadable::Memory;

/// A cache line, so that two engines never write to the same line.
constexpr Index scratch_alignment = 64;

/// Gives each buffer a range of the scratch memory. Buffers that are not live at the same time may
/// share bytes.
std::vector<IndexRange> plan_scratch(const std::vector<DlaBuffer>& buffers,
                                     std::span<const EngineOp> ops) {
  std::vector<Block> blocks(buffers.size());
  for (int i = 0; i < std::ssize(ops); ++i) {
    const EngineOp& op = ops[i];
    for (const Feature* feature : {&op.src, &op.x1, &op.x2, &op.dst}) {
      if (!feature->is_stored() || buffers[feature->buffer].role != DlaBuffer::Role::scratch)
        continue;
      Block& block = blocks[feature->buffer];
      if (block.size == 0) block = {buffers[feature->buffer].layout.extent(), i};
      block.last = op.is<ConvOp>() ? i + 1 : i;  // It still reads while the next op writes
    }
  }
  const MemoryPlan plan = plan_memory(blocks, scratch_alignment);
  std::vector<IndexRange> places(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].size > 0) places[i] = {plan.offsets[i], blocks[i].size};
  }
  return places;
}

/// Builds the loadable. Each memory gets one address, with the same id. A task lists the address of
/// its network first, then those of all data, and then those of its other descriptors.
class Linker {
 public:
  explicit Linker(const Schedule& schedule) : schedule_(schedule), ops_(schedule.ops) {
    for (EngineOp& op : ops_) {
      for (Feature* feature : {&op.src, &op.x1, &op.x2, &op.dst})
        *feature = schedule.resolved(*feature);
    }
    places_ = plan_scratch(schedule.buffers, ops_);
  }

  Linked link() && {
    add_data();
    for (auto begin = ops_.begin(); begin != ops_.end();) {
      const bool is_cpu = begin->is<CpuOp>();
      const auto end = std::find_if(begin, ops_.end(),
                                    [&](const EngineOp& op) { return op.is<CpuOp>() != is_cpu; });
      const auto id = static_cast<std::uint16_t>(file_.tasks.size());
      file_.submits.push_back({{id}});
      file_.tasks.push_back({is_cpu ? Interface::emulator : Interface::dla, {0}});
      for (std::uint16_t memory = 0; memory < data_memories_; ++memory)
        file_.tasks.back().addresses.push_back(memory);
      is_cpu ? add_cpu_lists({begin, end}) : add_dla_lists({begin, end});
      first_ops_.push_back(static_cast<int>(begin - ops_.begin()));
      begin = end;
    }
    return {std::move(file_), std::move(first_ops_), tensor_bytes_};
  }

 private:
  std::uint16_t add_memory(std::uint16_t flags, Index size) {
    require(size <= std::numeric_limits<std::int32_t>::max(),
            "it needs {} bytes in one piece, and the accelerator has 32-bit addresses", size);
    require(std::ssize(file_.memories) < max_addresses - 1,
            "it has more inputs and outputs than a loadable's {} addresses", max_addresses);
    const auto id = static_cast<std::uint16_t>(file_.memories.size());
    const auto bytes = static_cast<std::uint64_t>(size);
    file_.memories.push_back({flags, bytes, {}});
    file_.addresses.push_back({id, 0, bytes});
    if (flags != Memory::constant) tensor_bytes_ += size;
    return id;
  }

  std::uint16_t add_blob(Loadable::Blob blob) {
    const std::uint16_t id = add_memory(Memory::constant, std::ssize(blob.data));
    file_.memories[id].contents = {{blob.name}};
    file_.blobs.push_back(std::move(blob));
    return id;
  }

  void add_ports(const std::vector<Schedule::Port>& ports, std::uint16_t flags) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const FeatureLayout& cube = schedule_.buffers[ports[i].buffer].layout;
      const std::uint16_t id = memory_of_[ports[i].buffer] = add_memory(flags, cube.extent());
      file_.memories[id].bind_id = static_cast<std::uint16_t>(i);
      file_.memories[id].tensor = static_cast<std::uint16_t>(file_.tensors.size());
      file_.tensors.push_back({.name = ports[i].name,
                               .memory = id,
                               .size = file_.memories[id].size,
                               .c = static_cast<std::int32_t>(cube.channels),
                               .h = static_cast<std::int32_t>(cube.height),
                               .w = static_cast<std::int32_t>(cube.width),
                               .line_stride = static_cast<std::uint32_t>(cube.line_stride),
                               .surface_stride = static_cast<std::uint32_t>(cube.surface_stride)});
    }
  }

  void add_data() {
    Index scratch = 0;
    for (const IndexRange& place : places_) scratch = std::max(scratch, place.end());
    memory_of_.assign(places_.size(), scratch > 0 ? add_memory(Memory::scratch, scratch) : 0);
    if (!schedule_.constants.empty()) {
      memory_of_[Schedule::constant_buffer] =
          add_blob({"constants", Interface::none, Kind::data, {}, schedule_.constants});
    }
    add_ports(schedule_.inputs, Memory::input);
    add_ports(schedule_.outputs, Memory::output);
    data_memories_ = static_cast<std::uint16_t>(file_.memories.size());
  }

  /// Adds a list of descriptors to the last task, and returns its position among that task's
  /// addresses.
  std::int16_t add_list(std::string_view name, Kind kind, std::string data) {
    Loadable::Task& task = file_.tasks.back();
    const std::uint16_t id = add_blob(
        {format("task-{}-{}", file_.tasks.size() - 1, name), task.interface, kind,
         task.interface == Interface::dla ? firmware_version : emulator_version, std::move(data)});
    if (kind == Kind::network) {
      task.addresses[0] = id;
      return 0;
    }
    task.addresses.push_back(id);
    return static_cast<std::int16_t>(task.addresses.size() - 1);
  }

  template <class Descriptor>
  void add_network(const Descriptor& network) {
    std::string data;
    append(data, network);
    add_list("addr0", Kind::network, std::move(data));
  }

  Cube cube_of(const Feature& feature) const {
    const FeatureLayout& layout = feature.layout;
    if (layout.channels == 0) return {};
    Cube cube = {.place = Place::streamed,
                 .address = -1,
                 .size = static_cast<std::uint32_t>(feature.extent()),
                 .width = static_cast<std::uint16_t>(layout.width),
                 .height = static_cast<std::uint16_t>(layout.height),
                 .channels = static_cast<std::uint16_t>(layout.channels),
                 .line_stride = static_cast<std::uint32_t>(layout.line_stride),
                 .surface_stride = static_cast<std::uint32_t>(layout.surface_stride)};
    if (feature.is_stored()) {
      cube.place = Place::dram;
      cube.address = static_cast<std::int16_t>(memory_of_[feature.buffer] + 1);
      cube.offset = static_cast<std::uint32_t>(places_[feature.buffer].first + feature.offset);
    }
    return cube;
  }

  ConvSurface conv_surface(const EngineOp& op) const {
    const auto& conv = std::get<ConvOp>(op.descriptor);
    const FeatureLayout kernel = {conv.kernel_channels, conv.kernel_height, conv.kernel_width, 0,
                                  0};
    Cube weights = cube_of({Schedule::constant_buffer, op.weights.first, kernel});
    weights.size = static_cast<std::uint32_t>(op.weights.count);
    return {.weights = weights, .src = cube_of(op.src), .dst = cube_of(op.dst)};
  }

  void add_dla_lists(std::span<const EngineOp> ops) {
    DlaNetwork network;
    std::string graph, descriptors, surfaces;
    for (const GraphEntry& entry : order(ops, places_)) {
      append(graph, entry);
      std::int16_t& first = network.first_ops[index_of(entry.engine)];
      if (first < 0) first = entry.index;
      const EngineOp& op = ops[entry.index];
      std::visit([&](const auto& descriptor) { append(descriptors, descriptor, op_slot); },
                 op.descriptor);
      const Cube src = cube_of(op.src), dst = cube_of(op.dst);
      if (op.is<ConvOp>()) {
        append(surfaces, conv_surface(op), surface_slot);
      } else if (op.is<SdpOp>()) {
        append(surfaces, SdpSurface{src, cube_of(op.x1), cube_of(op.x2), {}, dst}, surface_slot);
      } else {
        append(surfaces, PdpSurface{src, dst}, surface_slot);
      }
    }
    network.graph = add_list("dep_graph", Kind::graph, std::move(graph));
    network.op_list = add_list("op_list", Kind::ops, std::move(descriptors));
    network.surface_list = add_list("surf_list", Kind::surfaces, std::move(surfaces));
    network.op_count = static_cast<std::uint16_t>(ops.size());
    network.address_count = static_cast<std::uint16_t>(file_.tasks.back().addresses.size());
    add_network(network);
  }

  void add_cpu_lists(std::span<const EngineOp> ops) {
    const auto buffer_of = [&](const Feature& feature) {
      const Cube cube = cube_of(feature);
      return CpuBuffer{cube.address,           cube.offset,      cube.size,
                       CpuBuffer::int8_format, cube.width,       cube.height,
                       cube.channels,          cube.line_stride, cube.surface_stride};
    };
    std::string descriptors, buffers;
    for (const EngineOp& op : ops) {
      append(descriptors, std::get<CpuOp>(op.descriptor));
      append(buffers, CpuBuffers{buffer_of(op.src), buffer_of(op.dst)});
    }
    CpuNetwork network;
    network.op_list = add_list("op_list", Kind::ops, std::move(descriptors));
    network.buffer_list = add_list("op_buf_list", Kind::surfaces, std::move(buffers));
    network.op_count = static_cast<std::uint16_t>(ops.size());
    add_network(network);
  }

  const Schedule& schedule_;
  std::vector<EngineOp> ops_;             ///< With their cubes resolved
  std::vector<IndexRange> places_;        ///< One for each buffer
  std::vector<std::uint16_t> memory_of_;  ///< One for each buffer
  std::uint16_t data_memories_ = 0;
  Loadable file_;
  std::vector<int> first_ops_;
  Index tensor_bytes_ = 0;
};

}  // namespace

Linked link(const Schedule& schedule) { return Linker(schedule).link(); }

}  // namespace skerry::nvdla::compiler

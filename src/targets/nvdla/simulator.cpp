#include "targets/nvdla/simulator.h"

#include "core/base/interrupt.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "targets/nvdla/sim/race_detector.h"

namespace skerry::nvdla {
namespace {

using sim::CubeView;
using sim::RunState;

void check_version(const Loadable& file) {
  for (const Loadable::Blob& blob : file.blobs) {
    const Version& v = blob.version;
    require(blob.kind != Loadable::Blob::Kind::network || blob.interface == Interface::emulator ||
                (v.major == firmware_version.major && v.minor == firmware_version.minor),
            "its descriptors have version {}.{}, but only {}.{} is read", v.major, v.minor,
            firmware_version.major, firmware_version.minor);
  }
}

CubeView view_of(const Loadable::TensorDesc& tensor, sim::Memories& memories) {
  const std::string what = format("the tensor '{}'", printable(tensor.name));
  const Loadable::TensorDesc usual;
  require(tensor.data_type == usual.data_type && tensor.pixel_format == usual.pixel_format,
          "{} is not int8 features in atoms of 8 bytes", what);
  sim::require_within(format("the batch of {}", what), tensor.n, 1, 1);
  for (const Index size : {tensor.c, tensor.h, tensor.w})
    sim::require_within(format("a size of {}", what), size, 1, UINT16_MAX);
  const FeatureLayout layout = {tensor.c, tensor.h, tensor.w, tensor.line_stride,
                                tensor.surface_stride};
  require(tensor.offset == 0, "{} does not start its memory", what);
  const auto size = static_cast<Index>(std::min<std::uint64_t>(tensor.size, max_elements));
  require(layout.extent() <= size, "{} takes {} bytes, but has {}", what, layout.extent(), size);
  memories.claim(what, tensor.memory, 0, size);
  return memories.view(what, tensor.memory, 0, layout);
}

void in_task(int id, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    fail("task {}: {}", id, error.what());
  }
}

}  // namespace

Simulator::Ports Simulator::bind(const Loadable& file, std::uint16_t flags) {
  const auto count = std::ranges::count(file.memories, flags, &Loadable::Memory::flags);
  Ports ports = {std::vector<Loadable::TensorDesc>(count), std::vector<CubeView>(count)};
  for (int i = 0; i < memories_.count(); ++i) {
    const Loadable::Memory& memory = file.memories[i];
    if (memory.flags != flags) continue;
    require(memory.bind_id < count && ports.views[memory.bind_id].is_streamed(),
            "memory {} has the bind id {}, but these must count from 0", i, memory.bind_id);
    require(memory.tensor < file.tensors.size() && file.tensors[memory.tensor].memory == i,
            "memory {} is bound, but no tensor describes it", i);
    ports.tensors[memory.bind_id] = file.tensors[memory.tensor];
    ports.views[memory.bind_id] = view_of(file.tensors[memory.tensor], memories_);
  }
  return ports;
}

void Simulator::load(const Loadable& file) {
  check_version(file);
  memories_ = sim::Memories(file);
  inputs_ = bind(file, Loadable::Memory::input);
  outputs_ = bind(file, Loadable::Memory::output);
  std::vector<bool> submitted(file.tasks.size());
  for (const Loadable::Submit& submit : file.submits) {
    for (const int id : submit.tasks) {
      require(id < std::ssize(submitted) && !submitted[id],
              "it submits task {} twice, or has no such task", id);
      submitted[id] = true;
      in_task(id, [&] { tasks_.push_back(sim::load_task(file, id, memories_)); });
    }
  }
  require(!tasks_.empty(), "it submits no task");

  sim::RaceDetector races(memories_);
  for (const CubeView& input : inputs_.views) races.add_input(input);
  for (const sim::Task& task : tasks_)
    in_task(task.id, [&] { races.add_task(task.ops, task.events ? &*task.events : nullptr); });
  for (std::size_t i = 0; i < outputs_.views.size(); ++i) {
    require(races.is_written(outputs_.views[i]), "no op writes some of the output '{}'",
            printable(outputs()[i].name));
  }
}

RunState Simulator::start(std::size_t given, ThreadPool& pool) const {
  require(given == inputs().size(), "the loadable takes {} inputs, but got {}", inputs().size(),
          given);
  return {memories_, pool};
}

void Simulator::run_tasks(RunState& state, const Watcher& watcher) const {
  for (const sim::Task& task : tasks_) {
    for (int i = 0; i < std::ssize(task.ops); ++i) {
      check_interrupt();
      const sim::SimulatedOp& op = *task.ops[i];
      op.run(state);
      if (watcher && !op.dst.is_streamed()) watcher(task.id, i, state.dense(op.dst));
    }
  }
}

Simulator::Simulator(std::string_view loadable) {
  Loadable file;
  try {
    file = read(loadable);
  } catch (const Error& error) {
    fail("cannot read the loadable: {}", error.what());
  }
  try {
    load(file);
  } catch (const Error& error) {
    fail("cannot run the loadable: {}; compile it again for nv_small", error.what());
  }
}

std::vector<Tensor> Simulator::run(std::span<const Tensor> inputs, ThreadPool& pool,
                                   const Watcher& watcher) const {
  RunState state = start(inputs.size(), pool);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const CubeView& view = inputs_.views[i];
    require(inputs[i].dtype() == DType::i8 && inputs[i].size() == view.layout.elements(),
            "the loadable's input '{}' is int8 {}, but got {}", printable(this->inputs()[i].name),
            view.shape(), type_text(inputs[i]));
    pack_features(view.layout, inputs[i].values<std::int8_t>().data(), state.write(view));
  }
  run_tasks(state, watcher);
  return mapped(outputs_.views, [&](const CubeView& view) { return state.dense(view); });
}

std::vector<std::string> Simulator::run_buffers(std::span<const std::string> inputs,
                                                ThreadPool& pool, const Watcher& watcher) const {
  RunState state = start(inputs.size(), pool);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Loadable::TensorDesc& tensor = this->inputs()[i];
    require(inputs[i].size() == tensor.size, "the loadable's input '{}' takes {} bytes, but got {}",
            printable(tensor.name), tensor.size, inputs[i].size());
    std::memcpy(state.write(inputs_.views[i]), inputs[i].data(), tensor.size);
  }
  run_tasks(state, watcher);
  std::vector<std::string> results;
  results.reserve(outputs().size());
  for (std::size_t i = 0; i < outputs().size(); ++i) {
    results.emplace_back(reinterpret_cast<const char*>(state.read(outputs_.views[i])),
                         outputs()[i].size);
  }
  return results;
}

}  // namespace skerry::nvdla

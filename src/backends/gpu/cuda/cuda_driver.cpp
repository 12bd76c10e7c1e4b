// The driver for CUDA. It needs only NVIDIA's own driver and NVRTC, in any versions that fit each
// other.

#include <array>
#include <utility>

#include "backends/gpu/cuda/graphs.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/driver/spares.h"

namespace skerry::gpu {
namespace cuda {
namespace {

struct Allocation final : Memory {
  explicit Allocation(const Context& context) : context(context) {}
  Allocation(const Allocation&) = delete;
  ~Allocation() override {
    context.release([&] {
      if (mapped != nullptr) {
        context.cu.MemFreeHost(mapped);
      } else if (address != 0) {
        context.cu.MemFree(address);
      }
    });
  }

  const Context& context;
};

/// It does not wait for the default stream, which PyTorch uses.
struct Stream {
  explicit Stream(const Context& context)
      : handle(
            context.make(context.cu.StreamCreate, context.cu.StreamDestroy, stream_non_blocking)) {}

  Owned<StreamHandle> handle;
};

class GraphCommands final : public Commands {
 public:
  GraphCommands(const Context& context, Spares<Stream>& streams, std::vector<Dispatch> dispatches)
      : context_(context), cu_(context.cu), streams_(streams), dispatches_(std::move(dispatches)) {}

  /// A graph costs more to build than to launch, and a plan for one token's shapes runs only once.
  /// So the second run builds it.
  void run() override {
    const Context::Scope scope(context_);
    if (!graph_ && std::exchange(has_run_, true)) graph_ = make_graph(context_, dispatches_);
    launch_and_wait(graph_.get());
  }

  std::vector<double> time() override {
    const Context::Scope scope(context_);
    while (events_.size() <= dispatches_.size())
      events_.push_back(context_.make(cu_.EventCreate, cu_.EventDestroy, 0));
    if (!timed_graph_) timed_graph_ = make_timed_graph(context_, dispatches_, events_);
    launch_and_wait(timed_graph_.get());
    std::vector<double> seconds;
    for (std::size_t i = 0; i < dispatches_.size(); ++i) {
      float milliseconds = 0;
      context_.check(cu_.EventElapsedTime(&milliseconds, events_[i].get(), events_[i + 1].get()));
      seconds.push_back(milliseconds * 1e-3);
    }
    return seconds;
  }

 private:
  void launch_and_wait(ExecutableHandle graph) const {
    const std::shared_ptr<Stream> stream = streams_.lend(context_);
    if (graph != nullptr) {
      context_.check(cu_.GraphLaunch(graph, stream->handle.get()));
    } else {
      launch_each(context_, dispatches_, stream->handle.get());
    }
    context_.check(cu_.StreamSynchronize(stream->handle.get()));
  }

  const Context& context_;
  const Functions& cu_;
  Spares<Stream>& streams_;
  std::vector<Dispatch> dispatches_;
  bool has_run_ = false;
  Owned<ExecutableHandle> graph_;
  std::vector<Owned<EventHandle>> events_;
  Owned<ExecutableHandle> timed_graph_;
};

class CudaDriver final : public Driver {
 public:
  CudaDriver(DeviceHandle device, DeviceInfo info, Nvrtc compiler)
      : context_(device, std::move(info)), cu_(context_.cu), compiler_(std::move(compiler)) {}

  const DeviceInfo& info() const override { return context_.info; }

  std::unique_ptr<Memory> allocate(Index bytes, Memory::Place place) override {
    const Context::Scope scope(context_);
    auto made = std::make_unique<Allocation>(context_);
    if (place == Memory::Place::device) {
      context_.check(cu_.MemAlloc(&made->address, bytes), bytes);
      return made;
    }
    void* mapped = nullptr;
    context_.check(cu_.MemHostAlloc(&mapped, bytes, host_memory_mapped), bytes);
    made->mapped = static_cast<std::byte*>(mapped);
    context_.check(cu_.MemHostGetDevicePointer(&made->address, mapped, 0));
    return made;
  }

  std::string compile(const std::string& source) override {
    require_own_process();
    return compiler_.compile(source).cubin;
  }

  std::unique_ptr<Program> load(std::string_view binary) override {
    const Context::Scope scope(context_);
    auto module = std::make_unique<Module>();
    module->handle = context_.make(cu_.ModuleLoadData, cu_.ModuleUnload, binary.data());
    context_.check(cu_.ModuleGetFunction(&module->entry, module->handle.get(), "entry"));
    return module;
  }

  std::unique_ptr<Commands> record(std::vector<Dispatch> dispatches) override {
    return std::make_unique<GraphCommands>(context_, streams_, std::move(dispatches));
  }

 private:
  Context context_;
  const Functions& cu_;
  Nvrtc compiler_;
  Spares<Stream> streams_;
};

Candidate describe(const Functions& cu, int ordinal) {
  const auto check = [&](Result result) {
    require(result == 0, "CUDA cannot describe GPU {} ({}); see that nvidia-smi works", ordinal,
            cu.name_of(result));
  };
  DeviceHandle device = 0;
  check(cu.DeviceGet(&device, ordinal));
  const auto attribute = [&](Attribute which) {
    int value = 0;
    check(cu.DeviceGetAttribute(&value, which, device));
    return value;
  };
  const int sm = 10 * attribute(Attribute::compute_capability_major) +
                 attribute(Attribute::compute_capability_minor);
  Candidate candidate = {.info = architecture_info(sm), .nvidia_uuid = std::string(16, '\0')};
  check(cu.DeviceGetUuid(candidate.nvidia_uuid.data(), device));

  DeviceInfo& info = candidate.info;
  std::array<char, 256> name = {};
  check(cu.DeviceGetName(name.data(), name.size() - 1, device));
  info.name = name.data();
  std::size_t bytes = 0;
  check(cu.DeviceTotalMem(&bytes, device));
  info.memory_bytes = static_cast<Index>(bytes);
  info.compute_units = attribute(Attribute::multiprocessor_count);
  if (attribute(Attribute::integrated) != 0) info.kind = DeviceInfo::Kind::integrated;
  try {
    const Nvrtc compiler = Nvrtc::find(sm, cu.version / 1000);
    info.identity = format("cuda {} sm_{} {} {} {}", info.name, sm, cu.version, cu.fingerprint,
                           compiler.fingerprint);
    candidate.open = [device, info, compiler] {
      return std::make_unique<CudaDriver>(device, info, compiler);
    };
  } catch (const Error& error) {
    candidate.objection = error.what();
  }
  return candidate;
}

/// In CUDA's own order, which puts the quickest first and follows CUDA_VISIBLE_DEVICES.
std::vector<Candidate> find_devices() {
  const Functions& cu = Functions::get();
  require_own_process();
  int count = 0;
  cu.DeviceGetCount(&count);
  require(count > 0, "CUDA finds no GPU; see that nvidia-smi lists one");
  std::vector<Candidate> found;
  found.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) found.push_back(describe(cu, ordinal));
  return found;
}

}  // namespace
}  // namespace cuda

std::vector<Candidate> cuda_candidates() {
  try {
    return cuda::find_devices();
  } catch (const Error& error) {
    return {{{Api::cuda}, error.what()}};
  }
}

}  // namespace skerry::gpu

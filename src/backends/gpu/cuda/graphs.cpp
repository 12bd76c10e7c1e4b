#include "backends/gpu/cuda/graphs.h"

namespace skerry::gpu::cuda {
namespace {

FunctionHandle entry_of(const Dispatch& dispatch) {
  return static_cast<const Module*>(dispatch.program)->entry;
}

/// CUDA copies it, and never writes to it.
void* parameter_of(const Dispatch& dispatch) {
  return const_cast<std::uint64_t*>(dispatch.arguments.data());
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const Context& context)
      : context_(context),
        cu_(context.cu),
        graph_(context.make(cu_.GraphCreate, cu_.GraphDestroy, 0)) {}

  NodeHandle add(const Dispatch& dispatch, const std::vector<NodeHandle>& after) const {
    void* parameter = parameter_of(dispatch);
    const KernelNode kernel = {.function = entry_of(dispatch),
                               .blocks = {static_cast<unsigned>(dispatch.blocks_x),
                                          static_cast<unsigned>(dispatch.blocks_y), 1},
                               .threads = {static_cast<unsigned>(dispatch.threads), 1, 1},
                               .parameters = &parameter};
    NodeHandle node = nullptr;
    context_.check(
        cu_.GraphAddKernelNode(&node, graph_.get(), after.data(), after.size(), &kernel));
    return node;
  }

  NodeHandle add(const Owned<EventHandle>& event, const std::vector<NodeHandle>& after) const {
    NodeHandle node = nullptr;
    context_.check(
        cu_.GraphAddEventRecordNode(&node, graph_.get(), after.data(), after.size(), event.get()));
    return node;
  }

  Owned<ExecutableHandle> finish() const {
    return context_.make(cu_.GraphInstantiateWithFlags, cu_.GraphExecDestroy, graph_.get(), 0);
  }

 private:
  const Context& context_;
  const Functions& cu_;
  Owned<GraphHandle> graph_;
};

}  // namespace

void launch_each(const Context& context, std::span<const Dispatch> dispatches,
                 StreamHandle stream) {
  for (const Dispatch& dispatch : dispatches) {
    void* parameter = parameter_of(dispatch);
    const Result result =
        context.cu.LaunchKernel(entry_of(dispatch), dispatch.blocks_x, dispatch.blocks_y, 1,
                                dispatch.threads, 1, 1, 0, stream, &parameter, nullptr);
    // The error will free memory that the earlier kernels may still use.
    if (result != 0) context.cu.StreamSynchronize(stream);
    context.check(result);
  }
}

Owned<ExecutableHandle> make_graph(const Context& context, std::span<const Dispatch> dispatches) {
  const GraphBuilder builder(context);
  std::vector<NodeHandle> nodes;
  for (const Dispatch& dispatch : dispatches) {
    std::vector<NodeHandle> after;
    after.reserve(dispatch.after.size());
    for (const int earlier : dispatch.after) after.push_back(nodes[earlier]);
    nodes.push_back(builder.add(dispatch, after));
  }
  return builder.finish();
}

Owned<ExecutableHandle> make_timed_graph(const Context& context,
                                         std::span<const Dispatch> dispatches,
                                         std::span<const Owned<EventHandle>> events) {
  const GraphBuilder builder(context);
  NodeHandle last = builder.add(events[0], {});
  for (std::size_t i = 0; i < dispatches.size(); ++i)
    last = builder.add(events[i + 1], {builder.add(dispatches[i], {last})});
  return builder.finish();
}

}  // namespace skerry::gpu::cuda

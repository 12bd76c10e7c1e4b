#pragma once

// Turns dispatches into work for a stream. Call each of these within a `Context::Scope`.

#include "backends/gpu/cuda/primary_context.h"

namespace skerry::gpu::cuda {

/// Launches them one after the other, without a graph.
void launch_each(const Context& context, std::span<const Dispatch> dispatches, StreamHandle stream);

/// A graph in which each waits only for its `after`.
Owned<ExecutableHandle> make_graph(const Context& context, std::span<const Dispatch> dispatches);

/// A chain of them, with one of `events` before the first and after each. The host launches nothing
/// in between, so the events are as close to the kernels as CUDA puts them.
Owned<ExecutableHandle> make_timed_graph(const Context& context,
                                         std::span<const Dispatch> dispatches,
                                         std::span<const Owned<EventHandle>> events);

}  // namespace skerry::gpu::cuda

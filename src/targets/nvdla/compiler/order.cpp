#include "targets/nvdla/compiler/compiler.h"

#include <map>

namespace skerry::nvdla::compiler {
namespace {

/// The engine that runs an op. The op must not be one for the CPU.
DlaEngine engine_of(const EngineOp& op) {
  return op.is<ConvOp>() ? DlaEngine::conv : op.is<SdpOp>() ? DlaEngine::sdp : DlaEngine::pdp;
}

/// The latest op of each engine, or -1. An engine runs its ops in order, so waiting for one waits
/// for all earlier ones too.
struct LatestOps {
  LatestOps() { ops.fill(-1); }
  void note(DlaEngine engine, int op) {
    ops[index_of(engine)] = std::max(ops[index_of(engine)], op);
  }

  std::array<int, engine_count> ops;
};

/// Finds the ops that must complete before an op starts, because they write what it reads or use
/// what it overwrites.
struct HazardTracker {
  /// Call this for each op in order.
  LatestOps add(int index) {
    const EngineOp& op = ops[index];
    LatestOps needs;
    for (const Feature* read : {&op.src, &op.x1, &op.x2}) {
      if (!read->is_stored()) continue;
      for (const int writer : uses[read->buffer].writers) {
        if (bytes_of(ops[writer].dst).meets(bytes_of(*read)))
          needs.note(engine_of(ops[writer]), writer);
      }
      // A convolution's link to the SDP is already used for its partner. So wait for that partner,
      // which completes after the convolution has read everything.
      const int proxy = op.is<ConvOp>() ? index + 1 : index;
      uses[read->buffer].users.note(engine_of(ops[proxy]), proxy);
    }
    if (!op.dst.is_stored()) return needs;
    for (const auto& [buffer, use] : uses) {
      if (buffer == op.dst.buffer || !places[buffer].meets(places[op.dst.buffer])) continue;
      for (const int user : use.users.ops) {
        if (user >= 0) needs.note(engine_of(ops[user]), user);
      }
    }
    uses[op.dst.buffer].writers.push_back(index);
    uses[op.dst.buffer].users.note(engine_of(op), index);
    return needs;
  }

  struct Use {
    std::vector<int> writers;
    LatestOps users;
  };

  static IndexRange bytes_of(const Feature& feature) { return {feature.offset, feature.extent()}; }

  std::span<const EngineOp> ops;
  std::span<const IndexRange> places;
  std::map<int, Use> uses;
};

}  // namespace

std::vector<GraphEntry> order(std::span<const EngineOp> ops, std::span<const IndexRange> places) {
  std::vector<GraphEntry> graph(ops.size());
  const auto link = [&](Link& from, int to, Event event) {
    from = {static_cast<std::int16_t>(to), event};
    ++graph[to].dependency_count;
  };
  HazardTracker hazards{ops, places};
  LatestOps previous;
  std::array<LatestOps, engine_count> awaited;  // What each engine has already waited for
  for (int i = 0; i < std::ssize(ops); ++i) {
    const DlaEngine engine = engine_of(ops[i]);
    const int own = index_of(engine);
    graph[i].index = static_cast<std::int16_t>(i);
    graph[i].engine = engine;
    const LatestOps needs = hazards.add(i);
    for (int other = 0; other < engine_count; ++other) {
      const bool waits = needs.ops[other] > awaited[own].ops[other];
      // The firmware finds an engine's ops by following links, so each op is always linked to the
      // previous one of its engine.
      const int source = other == own ? previous.ops[own] : needs.ops[other];
      if (waits) awaited[own].ops[other] = source;
      if (waits || (other == own && source >= 0))
        link(graph[source].consumers[own], i, waits ? Event::completed : Event::programmed);
    }
    if (!ops[i].src.is_stored()) {
      link(graph[i - 1].consumers[own], i, Event::programmed);
      link(graph[i].fused_parent, i - 1, Event::enabled);
    }
    previous.note(engine, i);
  }
  return graph;
}

}  // namespace skerry::nvdla::compiler

#pragma once

#include <optional>

#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {

/// The happens-before relation of a task's ops. It replays the task's events as the firmware and
/// the engines would, and keeps only the orderings that hold at any speed of the engines.
class EventOrder {
 public:
  /// `graph` holds only convolutions, SDP and PDP. Throws `Error` if it would hang, or if an op
  /// would start before all its events.
  EventOrder(const DlaNetwork& network, std::span<const GraphEntry> graph, const SimulatedOps& ops);

  DlaEngine engine(int op) const { return engines_[op]; }

  bool completes_before_read(int op, int reader) const {
    return at(reader, reading).completed[index_of(engine(op))] >= op;
  }
  bool completes_before_write(int op, int writer) const {
    return at(writer, writing).completed[index_of(engine(op))] >= op;
  }
  bool has_read_before_write(int op, int writer) const {
    return at(writer, writing).has_read[index_of(engine(op))] >= op;
  }

 private:
  /// The moments in an op's life. Streaming a result counts as writing.
  enum Moment { programmed, enabled, reading, has_read, writing, completed, moment_count };

  /// For each engine, the last op that has certainly reached that moment. All earlier ones have
  /// too.
  struct VectorClock {
    std::array<std::int16_t, engine_count> has_read = {-1, -1, -1, -1, -1, -1};
    std::array<std::int16_t, engine_count> completed = has_read;
  };

  struct Node {
    VectorClock known;
    std::vector<int> next;
    int waits = 0;
  };

  const VectorClock& at(int op, Moment moment) const {
    return nodes_[op * moment_count + moment].known;
  }
  void order(int first, Moment from, int second, Moment to);

  void follow_engines(const DlaNetwork& network, std::span<const GraphEntry> graph,
                      const SimulatedOps& ops);
  void follow_streams(const SimulatedOps& ops);
  void follow_links(std::span<const GraphEntry> graph);
  void play();
  [[noreturn]] void report_cycle() const;

  std::vector<DlaEngine> engines_;
  std::vector<Node> nodes_;
};

struct Task {
  int id = 0;
  SimulatedOps ops;
  std::optional<EventOrder> events;  ///< Absent for a task on the CPU
};

/// Reads a task's descriptors. Throws `Error` with the op and the limit that it breaks.
Task load_task(const Loadable& file, int id, Memories& memories);

}  // namespace skerry::nvdla::sim

#pragma once

#include "targets/nvdla/sim/event_order.h"

namespace skerry::nvdla::sim {

/// Tracks the last writer and the last readers of each atom of memory. If two ops touch an atom and
/// either writes it, the events must force them to run in the order of their indices.
class RaceDetector {
 public:
  /// All cubes must have been claimed.
  explicit RaceDetector(const Memories& memories);

  void add_input(const CubeView& input);

  /// Tasks come in the order in which they run. Without events, the ops run one after another.
  /// Throws `Error` for a race, and for a read of what nothing wrote.
  void add_task(const SimulatedOps& ops, const EventOrder* events);

  bool is_written(const CubeView& view);

 private:
  static constexpr int nobody = -2, caller = -1;

  /// Ops are numbered consecutively across all tasks.
  struct Atom {
    int writer = nobody;
    std::array<int, 3> readers = {nobody, nobody, nobody};  ///< The latest from conv, SDP and PDP
  };

  template <class Visit>
  void each_atom(const CubeView& view, const Visit& visit);

  void read(int op, const CubeView& view, const EventOrder* events);
  void write(int op, const SimulatedOp& what, const EventOrder* events);

  const Memories& memories_;
  std::vector<std::vector<Atom>> atoms_;
  int first_ = 0;  // The number of the current task's first op
};

}  // namespace skerry::nvdla::sim

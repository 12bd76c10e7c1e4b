#pragma once

#include "targets/nvdla/sim/event_order.h"

namespace skerry::nvdla::sim {

/// Follows who wrote and who read each atom of memory. Where two ops touch one atom and either
/// writes it, the events must keep them in the order of their indices.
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

  /// Ops count through all tasks.
  struct Atom {
    int writer = nobody;
    std::array<int, 3> readers = {nobody, nobody, nobody};  ///< The last of conv, SDP and PDP
  };

  template <class Visit>
  void each_atom(const CubeView& view, const Visit& visit);

  void read(int op, const CubeView& view, const EventOrder* events);
  void write(int op, const SimulatedOp& what, const EventOrder* events);

  const Memories& memories_;
  std::vector<std::vector<Atom>> atoms_;
  int first_ = 0;  // Op of this task
};

}  // namespace skerry::nvdla::sim

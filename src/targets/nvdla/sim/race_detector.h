#pragma once

#include "core/base/interrupt.h"
#include "targets/nvdla/sim/task.h"

namespace skerry::nvdla::sim {

/// Tracks the last writer and the last readers of each atom of memory. If two ops touch an atom and
/// either writes it, the events must force them to run in the order of their indices.
class RaceDetector {
 public:
  /// All cubes must have been claimed.
  explicit RaceDetector(const Memories& memories) : memories_(memories), atoms_(memories.count()) {
    for (int i = 0; i < memories.count(); ++i) {
      if (!memories.is_constant(i)) atoms_[i].resize(memories.room(i) / atom);
    }
  }

  void add_input(const CubeView& input) {
    each_atom(input, [](Atom& item) { item.writer = caller; });
  }

  /// Tasks come in the order in which they run. Without events, the ops run one after another.
  /// Throws `Error` for a race, and for a read of what nothing wrote.
  void add_task(const SimulatedOps& ops, const EventOrder* events) {
    for (int i = 0; i < std::ssize(ops); ++i) {
      check_interrupt();
      read(i, ops[i]->src, events);
      for (const CubeView& operand : ops[i]->operands) read(i, operand, events);
      write(i, *ops[i], events);
    }
    first_ += static_cast<int>(ops.size());
  }

  bool is_written(const CubeView& view) {
    bool written = true;
    each_atom(view, [&](const Atom& item) { written = written && item.writer != nobody; });
    return written;
  }

 private:
  static constexpr int nobody = -2, caller = -1;

  /// Ops are numbered consecutively across all tasks.
  struct Atom {
    int writer = nobody;
    std::array<int, 3> readers = {nobody, nobody, nobody};  ///< The latest from conv, SDP and PDP
  };

  template <class Visit>
  void each_atom(const CubeView& view, const Visit& visit) {
    if (view.is_streamed() || memories_.is_constant(view.memory)) return;
    for (Index c = 0; c < view.layout.channels; c += atom) {
      for (Index y = 0; y < view.layout.height; ++y) {
        Atom* line = &atoms_[view.memory][(view.offset + view.layout.offset(c, y, 0)) / atom];
        for (Atom& item : std::span(line, view.layout.width)) visit(item);
      }
    }
  }

  void read(int op, const CubeView& view, const EventOrder* events) {
    const int engine =
        events != nullptr ? index_of(events->engine(op)) - index_of(DlaEngine::conv) : 0;
    each_atom(view, [&](Atom& item) {
      require(item.writer != nobody, "op {} reads bytes of memory {} that nothing has written", op,
              view.memory);
      const int writer = item.writer - first_;
      require(writer < 0 || events == nullptr || events->completes_before_read(writer, op),
              "it would race: op {} may read before op {} has written", op, writer);
      item.readers[engine] = first_ + op;
    });
  }

  void write(int op, const SimulatedOp& what, const EventOrder* events) {
    const CubeView& dst = what.dst;
    require(dst.is_streamed() || !memories_.is_constant(dst.memory), "op {} writes over constants",
            op);
    // An op may overwrite only exactly the cube that it reads, because it then reads each atom
    // before it writes it.
    const auto check_own = [&](const CubeView& view) {
      if (view.memory != dst.memory || (what.works_in_place && view == dst)) return;
      each_atom(view, [&](const Atom& item) {
        require(item.writer != first_ + op, "it would race: op {} writes over its own input", op);
      });
    };
    each_atom(dst, [&](Atom& item) {
      const int writer = std::exchange(item.writer, first_ + op) - first_;
      if (events == nullptr) return;
      for (const int last : item.readers) {
        const int reader = last - first_;
        require(reader < 0 || reader == op || events->has_read_before_write(reader, op),
                "it would race: op {} may write over what op {} still reads", op, reader);
      }
      require(writer < 0 || events->completes_before_write(writer, op),
              "it would race: op {} may write where op {} still writes", op, writer);
    });
    check_own(what.src);
    for (const CubeView& operand : what.operands) check_own(operand);
  }

  const Memories& memories_;
  std::vector<std::vector<Atom>> atoms_;
  int first_ = 0;  // The number of the current task's first op
};

}  // namespace skerry::nvdla::sim

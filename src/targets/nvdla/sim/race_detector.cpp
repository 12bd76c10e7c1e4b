#include "targets/nvdla/sim/race_detector.h"

#include "core/base/interrupt.h"

namespace skerry::nvdla::sim {

RaceDetector::RaceDetector(const Memories& memories)
    : memories_(memories), atoms_(memories.count()) {
  for (int i = 0; i < memories.count(); ++i) {
    if (!memories.is_constant(i)) atoms_[i].resize(memories.room(i) / atom);
  }
}

template <class Visit>
void RaceDetector::each_atom(const CubeView& view, const Visit& visit) {
  if (view.is_streamed() || memories_.is_constant(view.memory)) return;
  for (Index c = 0; c < view.layout.channels; c += atom) {
    for (Index y = 0; y < view.layout.height; ++y) {
      Atom* line = &atoms_[view.memory][(view.offset + view.layout.offset(c, y, 0)) / atom];
      for (Atom& item : std::span(line, view.layout.width)) visit(item);
    }
  }
}

void RaceDetector::add_input(const CubeView& input) {
  each_atom(input, [](Atom& item) { item.writer = caller; });
}

bool RaceDetector::is_written(const CubeView& view) {
  bool written = true;
  each_atom(view, [&](const Atom& item) { written = written && item.writer != nobody; });
  return written;
}

void RaceDetector::add_task(const SimulatedOps& ops, const EventOrder* events) {
  for (int i = 0; i < std::ssize(ops); ++i) {
    check_interrupt();
    read(i, ops[i]->src, events);
    for (const CubeView& operand : ops[i]->operands) read(i, operand, events);
    write(i, *ops[i], events);
  }
  first_ += static_cast<int>(ops.size());
}

void RaceDetector::read(int op, const CubeView& view, const EventOrder* events) {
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

void RaceDetector::write(int op, const SimulatedOp& what, const EventOrder* events) {
  const CubeView& dst = what.dst;
  require(dst.is_streamed() || !memories_.is_constant(dst.memory), "op {} writes over constants",
          op);
  // An op may overwrite only exactly the cube that it reads, because it then reads each atom before
  // it writes it.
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

}  // namespace skerry::nvdla::sim

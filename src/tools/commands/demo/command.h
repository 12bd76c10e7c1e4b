#pragma once

#include "core/base/progress.h"
#include "tools/commands/demo/options.h"
#include "tools/commands/demo/result.h"

namespace skerry {

/// Also follows the demo from stage to stage. It gets no notes.
class DemoProgress : public Progress {
 public:
  virtual void begin(DemoStage::Kind /*stage*/) {}
  virtual void finish_epoch(Index /*number*/, const training::Epoch& /*epoch*/) {}
  virtual void finish(const DemoStage& /*stage*/) {}
};

/// Trains a classifier on Fashion-MNIST, quantizes it, compiles it for a Cortex-M4, runs it under
/// QEMU, and writes a page on all that. Throws before any work if the data or a tool is missing.
DemoResult demo(const DemoOptions& options, DemoProgress& progress);

}  // namespace skerry

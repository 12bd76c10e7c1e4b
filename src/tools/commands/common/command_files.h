#pragma once

// The files of a command: to keep its outputs off them, and to run it on another machine.

#include "tools/commands/bench/options.h"
#include "tools/commands/eval/options.h"
#include "tools/commands/files/input_files.h"
#include "tools/commands/inspect/options.h"
#include "tools/commands/quantize/options.h"
#include "tools/commands/run/options.h"
#include "tools/commands/train/options.h"

namespace skerry {

/// What the command may read, with the files that its model or config names. The result refers to
/// `options`.
InputFiles files_read(const InspectOptions& options);
InputFiles files_read(const RunOptions& options);
InputFiles files_read(const EvalOptions& options);
InputFiles files_read(const BenchOptions& options);
InputFiles files_read(const QuantizeOptions& options);
InputFiles files_read(const TrainOptions& options);

/// On a board: makes the paths lead into the mirror of the client's files.
void relocate(std::filesystem::path& path);
void relocate(RunOptions& options);
void relocate(EvalOptions& options);
void relocate(BenchOptions& options);
void relocate(TrainOptions& options);

}  // namespace skerry

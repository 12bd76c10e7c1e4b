#pragma once

// The folder of each command, with how its earlier results are told from a user's files.

#include "tools/commands/files/output_folder.h"

namespace skerry {

/// Of `run`. Files of other outputs are no part of an earlier result, so that several models can
/// share a folder.
OutputFolder array_folder(std::filesystem::path path, InputFiles inputs);

/// Of `train`. `earlier` is for the model and the report of the run that it holds.
OutputFolder training_folder(std::filesystem::path path, InputFiles inputs, Earlier earlier);

/// Of `compile`.
OutputFolder compiled_folder(std::filesystem::path path, InputFiles inputs);

}  // namespace skerry

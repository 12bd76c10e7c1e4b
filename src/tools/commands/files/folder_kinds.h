#pragma once

// The output folders of the commands. Each knows how to tell an earlier result from a user's files.

#include "tools/commands/files/output_folder.h"

namespace skerry {

/// For `run`. It leaves the files of other outputs alone, so that several models can share a
/// folder.
OutputFolder array_folder(std::filesystem::path path, InputFiles inputs);

/// For `train`. `earlier` applies to the model and the report that the folder holds already.
OutputFolder training_folder(std::filesystem::path path, InputFiles inputs, Earlier earlier);

/// For `compile`.
OutputFolder compiled_folder(std::filesystem::path path, InputFiles inputs);

}  // namespace skerry

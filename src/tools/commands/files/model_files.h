#pragma once

// Loads and saves the models of commands.

#include <filesystem>

#include "core/onnx/onnx.h"
#include "core/onnx/writer/writer.h"
#include "targets/compiled_folder.h"
#include "tools/commands/files/output_folder.h"

namespace skerry {

Model load_model(const ModelSource& source);

/// The files that make up a model: the ONNX file with its weights and its image processor's
/// config, or the contents of a compiled folder.
InputFiles files_read(const ModelSource& model);

/// Throws, and names the file that was meant, if `path` is a folder that `train` wrote.
void reject_trained_folder(const std::filesystem::path& path);

/// Whether it has a layer that steps through time.
bool is_recurrent(const Model& model);

/// Names Skerry as its producer.
void sign(ModelInfo& info);

/// Saves a model under a name that the user gave. The model and its file of weights are replaced
/// together, and neither overwrites an input or a file of the user's.
void save_model(const Model& model, const std::filesystem::path& output, ExternalWeights external,
                const InputFiles& inputs);

/// The folder for temporary data while `output` is made. It is beside the output, because the
/// system's temporary folder may be held in memory.
std::filesystem::path scratch_folder(const std::filesystem::path& output);

/// `passes::make_portable`, with errors that name the model.
void make_portable(Model& model, bool optimize = true);

/// Writes the model in the form of `passes::make_portable`.
void save_portable(const ModelSource& source, const std::filesystem::path& output, bool optimize,
                   ExternalWeights external);

}  // namespace skerry

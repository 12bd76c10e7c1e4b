#pragma once

// What the demo needs of a machine, the folder that it works in, and the network that it starts
// with.

#include "core/graph/graph.h"
#include "tools/commands/demo/command.h"
#include "tools/commands/files/output_folder.h"

namespace skerry {

/// Within the demo's folder.
namespace demo_file {
inline constexpr const char* script = "repeat.sh";
inline constexpr const char* labels = "labels.txt";
inline constexpr const char* train_images = "train-images.idx.gz";
inline constexpr const char* train_truth = "train-truth.idx.gz";
inline constexpr const char* test_images = "test-images.idx.gz";
inline constexpr const char* test_truth = "test-truth.idx.gz";
inline constexpr const char* few_images = "few-images.npy";  ///< The first of the test set
inline constexpr const char* few_truth = "few-truth.npy";
inline constexpr const char* network = "untrained.onnx";
inline constexpr const char* run = "trained";
inline constexpr const char* trained = "trained/model.onnx";
inline constexpr const char* quantized = "int8.onnx";
inline constexpr const char* firmware = "firmware";
inline constexpr const char* report = "report.html";
}  // namespace demo_file

/// Throws, with one line that installs all that is missing, unless the data and the tools are here.
void check_demo_needs(const std::filesystem::path& data);

/// Throws if the demo would replace a file that no demo wrote.
OutputFolder checked_demo_folder(const std::filesystem::path& path);

/// Writes the script of `commands` and the labels, and links the data in the folder `data`.
void fill_demo_folder(const std::filesystem::path& folder, const std::filesystem::path& data,
                      const std::vector<Strings>& commands);

/// A small convolutional classifier from `image`, Nx1x28x28, to ten `logits`. Its weights are all
/// ones, for training to replace.
Model demo_network();

}  // namespace skerry

#pragma once

#include <array>

namespace skerry::cli {

/// A flag that `TrainOptions::set` takes.
struct TrainFlag {
  const char* group;
  const char* name;
  const char* value;  ///< What stands for it in the help; null if it takes none
  const char* help;
};

inline constexpr auto train_flags = [] {
  constexpr const char* what = "What is trained (lists have commas; names may have * and ?)";
  constexpr const char* how = "How";
  constexpr const char* folder = "A folder that holds a run";
  return std::to_array<TrainFlag>({
      {what, "--only", "NAMES", "Train just these weights or layers"},
      {what, "--freeze", "NAMES", "Leave these weights or layers as they are"},
      {what, "--reinit", nullptr, "Start what is trained from random weights"},
      {what, "--new-head", nullptr, "Replace the last layer by one for the data's classes"},

      {how, "--epochs", "N", "Passes through the data (default 10)"},
      {how, "--batch-size", "N", "Default 32, whatever the model was exported for"},
      {how, "--loss", "NAME",
       "cross-entropy, nll, mse, l1 or bce; by default chosen\nfrom the model and the truth"},
      {how, "--loss-output", "NAME", "The output that the loss reads, if there are several"},
      {how, "--class-axis", "N", "The output's axis of classes, if the model does not tell"},
      {how, "--optimizer", "NAME", "adamw (default) or sgd"},
      {how, "--lr", "RATE", "Default 0.001 for adamw, and 0.01 for sgd"},
      {how, "--momentum", "M", "Of sgd (default 0)"},
      {how, "--weight-decay", "D", "Default 0"},
      {how, "--clip", "NORM", "The largest norm of all gradients together"},
      {how, "--accumulate", "N", "Batches to one update (default 1)"},
      {how, "--schedule", "NAME", "constant (default), or linear or cosine down to 0"},
      {how, "--warmup", "N", "Updates over which the rate rises from 0"},
      {how, "--seed", "N", "Of the order, Dropout and new weights (default 0)"},
      {how, "--no-shuffle", nullptr, "Take the samples in their order"},

      {folder, "--resume", nullptr, "Go on from its checkpoint"},
      {folder, "--overwrite", nullptr, "Replace it"},
      {folder, "--checkpoint-seconds", "S", "Between checkpoints within an epoch (default 60)"},
  });
}();

}  // namespace skerry::cli

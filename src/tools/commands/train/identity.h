#pragma once

// Fingerprints of a run's model and data, which a checkpoint must match to be resumed. Checkpoints
// of Skerry 0.1 hold only some of them.

#include "tools/commands/train/job.h"

namespace skerry {

/// The prefix of the checkpoint properties that hold `TrainingJob::identity`.
inline constexpr std::string_view identity_prefix = "skerry.identity.";

void identify_model(TrainingJob& job, const Graph& graph);

/// Reads all of `sources` once. A null one is passed over.
void identify_samples(TrainingJob& job, std::initializer_list<const BatchSource*> sources);

/// The same for samples that are one image file each. It hashes the files, which is far faster than
/// decoding them.
void identify_pictures(TrainingJob& job, const Dataset& pictures, const BatchSource* truth);

/// Records the run's further choices, `more`. Skerry 0.1 chose weights by other rules and wrote no
/// such entry, which is how its runs are recognized.
void identify_choice(TrainingJob& job, const Strings& more);

/// If `options` resume a run that Skerry 0.1 began, returns the names of the weights that it
/// trains, so that it goes on as it began. Adds the keys that its checkpoint lacks to
/// `job.unrecorded`.
std::optional<Strings> weights_of_old_run(const TrainOptions& options, TrainingJob& job);

}  // namespace skerry

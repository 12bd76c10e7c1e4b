#pragma once

// What makes a run the same run, and what a checkpoint of Skerry 0.1 lacks of that.

#include "tools/commands/train/job.h"

namespace skerry {

/// Of the properties of a checkpoint that hold `TrainingJob::identity`.
inline constexpr std::string_view identity_prefix = "skerry.identity.";

void identify_model(TrainingJob& job, const Graph& graph);

/// Reads all of `sources` once. A null one is passed over.
void identify_samples(TrainingJob& job, std::initializer_list<const BatchSource*> sources);

/// The same for one picture a sample. Reading the files costs far less than decoding them.
void identify_pictures(TrainingJob& job, const Dataset& pictures, const BatchSource* truth);

/// Marks the run as one that chose its weights by today's rules. `more` is what else it chose.
void identify_choice(TrainingJob& job, const Strings& more);

/// If `options` resume a run that Skerry 0.1 began, gives the names of what that trains. The run
/// goes on as it began. `job.unrecorded` gains what its checkpoint could not record.
std::optional<Strings> weights_of_old_run(const TrainOptions& options, TrainingJob& job);

}  // namespace skerry

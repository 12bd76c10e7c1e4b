#include "api/train_job.h"

namespace skerry {

TrainResult train(const TrainOptions& options, Progress& progress) {
  return run_training(options, [&] { return job_from_model(options, progress); }, progress);
}

}  // namespace skerry

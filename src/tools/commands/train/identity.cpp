#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/platform/files/paths.h"
#include "tools/commands/train/job.h"
#include "train/model/fingerprint.h"

namespace skerry {
namespace {

using training::Fingerprint;

constexpr const char* details_key = "the model's operators or their attributes";
constexpr const char* samples_key = "a sample of the training data, or its truth";
constexpr const char* choice_key = "which running statistics move, or how its optimizer starts";

}  // namespace

void identify_model(TrainingJob& job, const Graph& graph) {
  job.identity["the model"] = Fingerprint().add(graph).text();
  job.identity[details_key] = Fingerprint().add_details(graph).text();
}

void identify_samples(TrainingJob& job, std::initializer_list<const BatchSource*> sources) {
  Fingerprint all;
  for (const BatchSource* source : sources) {
    if (source != nullptr) all.add_all(*source);
  }
  job.identity[samples_key] = all.text();
}

void identify_pictures(TrainingJob& job, const Dataset& pictures, const BatchSource* truth) {
  Fingerprint all;
  for (Index i = 0; i < pictures.size(); ++i) {
    check_interrupt();
    all.add(Blob::map(pictures.file(i)).bytes());
  }
  if (truth != nullptr) all.add_all(*truth);
  job.identity[samples_key] = all.text();
}

void identify_choice(TrainingJob& job, const Strings& more) {
  job.identity[choice_key] = Fingerprint().add(join(more)).text();
}

std::optional<Strings> weights_of_old_run(const TrainOptions& options, TrainingJob& job) {
  const std::filesystem::path path = options.output / "checkpoint";
  if (!options.resume || !is_there(path)) return {};
  const Checkpoint checkpoint = load_checkpoint(path);
  const auto has = [&](std::string_view key) {
    return checkpoint.properties.contains(format("{}{}", identity_prefix, key));
  };
  if (has(choice_key) || !has("the model")) return {};
  for (const char* key : {details_key, samples_key}) {
    if (!has(key)) job.unrecorded.insert(key);
  }
  return mapped(checkpoint.trainable, &NamedTensor::name);
}

}  // namespace skerry

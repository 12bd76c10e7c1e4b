// Saves the state of a training loop as a checkpoint, and restores it.

#include <algorithm>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "train/loop/loop.h"

namespace skerry::training {
namespace {

constexpr const char* version_key = "skerry.format_version";
constexpr const char* position_key = "skerry.position";
constexpr const char* epochs_key = "skerry.epochs";
constexpr const char* earlier_key = "skerry.earlier_updates";
constexpr std::int64_t format_version = 1;

using Numbers = std::vector<std::optional<double>>;

/// Numbers are stored as text, since a checkpoint's float properties have only 32 bits and these
/// must be restored exactly.
std::string line_of(const Numbers& numbers) {
  std::string line;
  for (const auto& number : numbers) line += number ? format("{} ", *number) : "- ";
  line.back() = '\n';
  return line;
}

/// Null if it is absent or has another type.
template <class T>
const T* find_property(const Checkpoint& checkpoint, const char* key) {
  const auto found = checkpoint.properties.find(key);
  return found == checkpoint.properties.end() ? nullptr : std::get_if<T>(&found->second);
}

std::vector<Numbers> lines_of(const Checkpoint& checkpoint, const char* key, std::size_t count) {
  const auto* text = find_property<std::string>(checkpoint, key);
  if (text == nullptr) fail("it is damaged: it lacks the property '{}'", key);
  std::vector<Numbers> lines;
  for (const std::string_view line : split(*text, "\n")) {
    const Numbers& numbers = lines.emplace_back(mapped(split(line, " "), parse_number));
    require(numbers.size() == count, "its property '{}' is damaged", key);
  }
  return lines;
}

void copy_into(Tensor target, const Tensor* source, std::string_view name) {
  if (source == nullptr || source->dtype() != target.dtype() || source->shape() != target.shape())
    fail("it lacks {} for '{}'", type_text(target), name);
  std::copy_n(source->bytes(), source->byte_size(), target.bytes());
}

}  // namespace

Checkpoint TrainingLoop::checkpoint() const {
  Checkpoint result = {.frozen = setup_.frozen};
  Checkpoint::Optimizer optimizer = {.step = optimizer_.steps, .rate = settings_.peak_rate()};
  for (std::size_t i = 0; const Parameter& parameter : learner_.parameters(Access::read)) {
    result.trainable.push_back({parameter.name, parameter.value});
    const Tensors& moments = optimizer_.moments()[i++];
    if (!moments.empty()) optimizer.moments[parameter.name] = moments;
  }
  result.optimizer = std::move(optimizer);
  for (const Value& value : learner_.model(Access::read).graph.values) {
    if (value.role == Role::state && result.find(value.name) == nullptr)
      result.frozen.push_back({value.name, value.data});
  }
  std::string epochs;
  for (const Epoch& e : epochs_) {
    epochs += line_of(
        {e.train_loss, e.train_accuracy, e.test_loss, e.test_accuracy, e.train_seconds, e.rate});
  }
  result.properties[version_key] = format_version;
  if (earlier_updates_ > 0) result.properties[earlier_key] = earlier_updates_;
  result.properties[epochs_key] = epochs;
  result.properties[position_key] =
      line_of({static_cast<double>(totals_.samples), totals_.loss, totals_.accuracy, seconds_});
  return result;
}

void TrainingLoop::check_format(const Checkpoint& checkpoint) {
  require(checkpoint.properties.contains(version_key) && checkpoint.optimizer,
          "it was not written by `skerry train`, and so has no place in the data");
  const auto* version = find_property<std::int64_t>(checkpoint, version_key);
  require(version != nullptr && *version == format_version,
          "it has format version {}, but this Skerry reads {}; use the Skerry that wrote it",
          version != nullptr ? *version : 0, format_version);
}

void TrainingLoop::take_optimizer(const Checkpoint::Optimizer& state, bool needs_all) {
  for (std::size_t i = 0; const Parameter& parameter : learner_.parameters()) {
    const auto found = state.moments.find(parameter.name);
    const Tensors stored = found == state.moments.end() ? Tensors() : found->second;
    const Tensors& ours = optimizer_.moments()[i++];
    for (std::size_t k = 0; k < ours.size() && (needs_all || k < stored.size()); ++k)
      copy_into(ours[k], k < stored.size() ? &stored[k] : nullptr, parameter.name + " moment");
  }
  optimizer_.steps = state.step;
}

void TrainingLoop::restore(const Checkpoint& checkpoint) {
  check_format(checkpoint);
  for (const Value& value : learner_.model().graph.values) {
    if (value.role == Role::state) copy_into(value.data, checkpoint.find(value.name), value.name);
  }
  take_optimizer(checkpoint.optimizer.value(), true);
  const auto* count = find_property<std::int64_t>(checkpoint, earlier_key);
  earlier_updates_ = count != nullptr ? std::max<Index>(*count, 0) : 0;

  epochs_.clear();
  for (const Numbers& n : lines_of(checkpoint, epochs_key, 6))
    epochs_.push_back({n[0].value_or(0), n[1], n[2], n[3], n[4].value_or(0), n[5].value_or(0)});
  const std::vector<Numbers> lines = lines_of(checkpoint, position_key, 4);
  const double samples = lines.size() == 1 ? lines[0][0].value_or(-1) : -1;
  require(samples >= 0 && samples <= static_cast<double>(setup_.train->size()) && updates() >= 0,
          "its property '{}' is damaged", position_key);
  totals_ = {static_cast<Index>(samples), lines[0][1].value_or(0), lines[0][2].value_or(0)};
  seconds_ = lines[0][3].value_or(0);
  const Index begun = std::ssize(epochs_) + (samples > 0 ? 1 : 0);
  require(begun <= settings_.epochs, "it has reached epoch {}; give --epochs {} or more", begun,
          begun);
}

}  // namespace skerry::training

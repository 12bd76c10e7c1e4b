#include "train/loop/settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/base/text.h"

namespace skerry::training {
namespace {

constexpr Index most_of_a_count = 1'000'000'000;
constexpr std::array<std::string_view, 2> optimizers = {"sgd", "adamw"};
constexpr std::array<std::string_view, 3> schedules = {"constant", "linear", "cosine"};
constexpr std::array<std::string_view, 2> truths = {"false", "true"};

Index whole(std::string_view name, std::string_view text, Index least,
            Index most = most_of_a_count) {
  const Index number = parse_whole(text).value_or(-1);
  require(number >= least && number <= most,
          "--{} needs a whole number from {} to {}, but got '{}'", name, least, most, text);
  return number;
}

float real(std::string_view name, std::string_view text) {
  const double number = parse_number(text).value_or(-1);
  require(number >= 0 && number <= std::numeric_limits<float>::max(),
          "--{} needs a number of at least 0, but got '{}'", name, text);
  return static_cast<float>(number);
}

int choice(std::string_view name, std::string_view text,
           std::span<const std::string_view> options) {
  const auto found = std::ranges::find(options, lowercase(text));
  require(found != options.end(), "--{} needs one of {}, but got '{}'", name,
          join(Strings(options.begin(), options.end())), text);
  return static_cast<int>(found - options.begin());
}

}  // namespace

void Settings::set(std::string_view name, std::string_view text) {
  if (name == "epochs") {
    epochs = whole(name, text, 1);
  } else if (name == "batch-size") {
    batch_size = whole(name, text, 1);
  } else if (name == "accumulate") {
    accumulate = whole(name, text, 1);
  } else if (name == "optimizer") {
    optimizer.kind = static_cast<OptimizerSettings::Kind>(choice(name, text, optimizers));
  } else if (name == "lr") {
    rate = real(name, text);
  } else if (name == "momentum") {
    optimizer.momentum = real(name, text);
    require(optimizer.momentum < 1, "--momentum must be under 1, such as 0.9, but got '{}'", text);
  } else if (name == "weight-decay") {
    optimizer.weight_decay = real(name, text);
  } else if (name == "clip") {
    optimizer.max_gradient_norm = real(name, text);
  } else if (name == "schedule") {
    schedule = static_cast<Schedule>(choice(name, text, schedules));
  } else if (name == "warmup") {
    warmup = whole(name, text, 0);
  } else if (name == "seed") {
    seed = whole(name, text, 0, std::numeric_limits<std::uint32_t>::max());
  } else if (name == "shuffle") {
    shuffle = choice(name, text, truths) == 1;
  } else if (name == "checkpoint-seconds") {
    checkpoint_seconds = real(name, text);
  } else {
    fail("there is no setting '{}'", name);
  }
}

SettingTexts Settings::texts() const {
  const auto text = [](auto value) { return format("{}", value); };
  return {{"epochs", text(epochs)},
          {"batch-size", text(batch_size)},
          {"accumulate", text(accumulate)},
          {"optimizer", text(optimizers[static_cast<int>(optimizer.kind)])},
          {"lr", text(peak_rate())},
          {"momentum", text(optimizer.momentum)},
          {"weight-decay", text(optimizer.weight_decay)},
          {"clip", text(optimizer.max_gradient_norm)},
          {"schedule", text(schedules[static_cast<int>(schedule)])},
          {"warmup", text(warmup)},
          {"seed", text(seed)},
          {"shuffle", text(shuffle)},
          {"checkpoint-seconds", text(checkpoint_seconds)}};
}

float Settings::peak_rate() const {
  return rate.value_or(optimizer.kind == OptimizerSettings::Kind::sgd ? 0.01F : 0.001F);
}

float Settings::rate_at(Index done, Index total) const {
  const auto ratio = [](Index a, Index b) {
    return static_cast<double>(a) / static_cast<double>(std::max<Index>(b, 1));
  };
  const double spent = ratio(done - warmup, total - warmup);
  const double factor = done < warmup                  ? ratio(done, warmup)
                        : schedule == Schedule::linear ? 1 - spent
                        : schedule == Schedule::cosine
                            ? (1 + std::cos(std::numbers::pi * spent)) / 2
                            : 1;
  return static_cast<float>(peak_rate() * factor);
}

}  // namespace skerry::training

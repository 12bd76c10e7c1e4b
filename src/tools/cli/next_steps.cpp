#include "tools/cli/next_steps.h"

#include <algorithm>

#include "core/base/text.h"
#include "tools/report/numbers.h"

namespace skerry::cli {
namespace {

/// Quotes `text` so that a shell reads it as one word.
std::string word(const std::string& text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("/._-=:,+@").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted;
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return "'" + quoted + "'";
}

std::string shape_flags(const ModelOptions& options) {
  std::string flags;
  for (const auto& [name, shape] : options.data.shapes)
    flags += " --shape " + word(format("{}{}{}", name, name.empty() ? "" : "=", sizes_text(shape)));
  return flags;
}

/// The command's own inputs, or a placeholder if there are none or too many to repeat.
std::string samples(const ModelOptions& options) {
  constexpr std::size_t most_repeated = 4;
  if (options.inputs.empty() || options.inputs.size() > most_repeated) return "SAMPLES";
  Strings words;
  for (const DataPath& input : options.inputs) words.push_back(word(input.text));
  return join(words, " ");
}

Strings steps_after(const TrainOptions& options) {
  return {format("skerry quantize {} --samples {}{} -o {}  # makes it 8 bits",
                 word(options.output / "model.onnx"), samples(options), shape_flags(options),
                 word(options.output / "int8.onnx"))};
}

Strings steps_after(const QuantizeOptions& options) {
  const std::string model = word(options.output) + shape_flags(options);
  return {format("skerry bench {}  # times it", model),
          format("skerry inspect {} --target cortex-m4  # tells what it needs there", model)};
}

Strings steps_after(const CompileOptions& options) {
  const std::string folder = word(options.output);
  Strings steps = {format("skerry run {} {}  # emulates it", folder, samples(options))};
  if (options.target->qemu)
    steps.push_back(format("skerry bench {} --device qemu  # counts its instructions", folder));
  return steps;
}

template <class Options>
Strings steps_after(const Options& /*options*/) {
  return {};
}

}  // namespace

Strings next_steps(const Invocation& invocation) {
  return std::visit([](const auto& options) { return steps_after(options); }, invocation);
}

}  // namespace skerry::cli

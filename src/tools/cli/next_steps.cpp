#include "core/base/text.h"
#include "tools/cli/program.h"
#include "tools/report/numbers.h"
#include "tools/report/style.h"

namespace skerry::cli {
namespace {

std::string shape_flags(const ModelOptions& options) {
  std::string flags;
  for (const auto& [name, shape] : options.data.shapes)
    flags += " --shape " +
             shell_word(format("{}{}{}", name, name.empty() ? "" : "=", sizes_text(shape)));
  return flags;
}

/// The command's own inputs, or a placeholder if there are none or too many to repeat.
std::string samples(const ModelOptions& options) {
  constexpr std::size_t most_repeated = 4;
  if (options.inputs.empty() || options.inputs.size() > most_repeated) return "SAMPLES";
  return join(mapped(options.inputs, [](const DataPath& in) { return shell_word(in.text); }), " ");
}

Strings steps_after(const TrainOptions& options) {
  return {format("skerry quantize {} --samples {}{} -o {}  # makes it 8 bits",
                 shell_word(options.output / "model.onnx"), samples(options), shape_flags(options),
                 shell_word(options.output / "int8.onnx"))};
}

Strings steps_after(const QuantizeOptions& options) {
  const std::string model = shell_word(options.output) + shape_flags(options);
  return {format("skerry bench {}  # times it", model),
          format("skerry inspect {} --target cortex-m4  # tells what it needs there", model)};
}

Strings steps_after(const CompileOptions& options) {
  const std::string folder = shell_word(options.output);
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

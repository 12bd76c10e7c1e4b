#include "tools/commands/invocation.h"

#include <utility>

namespace skerry {
namespace {

constexpr const char* program_examples = R"(
    skerry run resnet50.onnx photo.jpg --preprocess imagenet --labels labels.json
    skerry eval mnist.onnx --data images.idx.gz --truth labels.idx.gz
    skerry inspect model.onnx
    skerry bench model.onnx --threads 1 --profile
    skerry quantize model.onnx --samples photos/ --preprocess unit -o model.int8.onnx
    skerry train model.onnx --data x.npy --truth y.npy -o trained
    skerry compile model.onnx --target cortex-m4 --samples x.npy -o firmware)";

template <std::size_t... Positions>
std::vector<Invocation> one_of_each(std::index_sequence<Positions...> /*all*/) {
  return {Invocation(std::in_place_index<Positions>)...};
}

std::optional<BoardAddress> resolve(ModelOptions& options, bool trains) {
  const std::string device = resolve_device(options.board.empty() ? "local" : options.board);
  if (device != "local" && device != "qemu") return parse_address(device);
  require(device == "local" || !trains, "QEMU runs only compiled folders, and cannot train");
  options.device = device == "qemu" ? Device::qemu : Device::local;
  options.board.clear();
  return std::nullopt;
}

}  // namespace

Schema schema_of(Invocation& invocation) {
  return std::visit([](auto& options) { return schema_of(options); }, invocation);
}

Commands::Commands()
    : defaults_(one_of_each(std::make_index_sequence<std::variant_size_v<Invocation>>())) {
  for (Invocation& invocation : defaults_) schemas_.push_back(schema_of(invocation));
  // It is only listed. The program hands it over to Python before anything is parsed.
  schemas_.emplace_back("lab", "Queue commands as jobs for boards and clusters, and follow them");
}

CommandLine Commands::split(const Strings& words, Completeness completeness) const {
  return split_command_line(words, schemas_, program_examples, completeness);
}

Invocation Commands::parse(const Strings& words) const {
  const CommandLine line = split(words, Completeness::complete);
  Invocation invocation = defaults_.at(line.command);
  Schema schema = schema_of(invocation);
  apply_command_line(line, schema);
  return invocation;
}

std::optional<BoardAddress> resolve_board(Invocation& invocation) {
  const auto visitor = [&]<class Options>(Options& options) -> std::optional<BoardAddress> {
    if constexpr (std::is_base_of_v<ModelOptions, Options>)
      return resolve(options, std::is_same_v<Options, TrainOptions>);
    return std::nullopt;
  };
  try {
    return std::visit(visitor, invocation);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace skerry

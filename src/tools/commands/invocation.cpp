#include "tools/commands/invocation.h"

namespace skerry {
namespace {

template <class... Options>
std::vector<Invocation> one_of_each(std::variant<Options...>* /*type*/) {
  return {Options()...};
}

/// The schemas refer to these, but nothing is set through them.
std::vector<Invocation>& default_invocations() {
  static std::vector<Invocation> all = one_of_each(static_cast<Invocation*>(nullptr));
  return all;
}

}  // namespace

Schema schema_of(Invocation& invocation) {
  return std::visit([](auto& options) { return schema_of(options); }, invocation);
}

const std::vector<Schema>& command_schemas() {
  static const std::vector<Schema> all = [] {
    std::vector<Schema> schemas;
    for (Invocation& invocation : default_invocations()) schemas.push_back(schema_of(invocation));
    // It is only listed. The program hands it over to Python before anything is parsed.
    schemas.emplace_back("lab", "Queue commands as jobs for boards and clusters, and follow them");
    return schemas;
  }();
  return all;
}

Invocation parse_invocation(const Strings& words) {
  const CommandLine line = split_command_line(words, command_schemas(), Completeness::complete);
  Invocation invocation = default_invocations().at(line.command);
  apply_command_line(line, schema_of(invocation));
  return invocation;
}

ModelOptions* model_options(Invocation& invocation) {
  const auto base = []<class Options>(Options& options) -> ModelOptions* {
    if constexpr (std::is_base_of_v<ModelOptions, Options>) return &options;
    return nullptr;
  };
  return std::visit(base, invocation);
}

std::optional<BoardAddress> resolve_board(Invocation& invocation) {
  ModelOptions* options = model_options(invocation);
  if (options == nullptr || options->board.empty()) return std::nullopt;
  try {
    const std::string device = resolve_device(options->board);
    if (device != "local" && device != "qemu") return parse_address(device);
    require(device == "local" || !std::holds_alternative<TrainOptions>(invocation),
            "QEMU runs only compiled folders, and cannot train");
    options->device = device == "qemu" ? Device::qemu : Device::local;
    options->board.clear();
    return std::nullopt;
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace skerry

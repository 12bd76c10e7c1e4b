#include "tools/commands/backends/command.h"

namespace skerry {

Schema schema_of(BackendsOptions& options) {
  Schema schema("backends", "List the CPU and the GPUs, and say why any cannot be used");
  add_json(schema, options);
  return schema;
}

}  // namespace skerry

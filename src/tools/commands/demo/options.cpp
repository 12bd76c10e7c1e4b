#include "tools/commands/demo/command.h"

namespace skerry {

Schema schema_of(DemoOptions& options) {
  Schema schema("demo", "Train a small network, and take it to a Cortex-M4 under QEMU");
  schema.add("-o,--output DIR", field::output_folder(options.output),
             "For the models and report.html");
  schema.add("--data DIR", field::input_file(options.data),
             "Holds Fashion-MNIST's four .gz files, as Debian's dataset-fashion-mnist has them");
  schema.add("--epochs N", field::integer(options.epochs, 1), "Passes through the data");
  add_threads(schema, options.threads);
  add_json(schema, options);
  return schema;
}

}  // namespace skerry

#include "tools/commands/bench/command.h"

namespace skerry {

Schema schema_of(BenchOptions& options) {
  Schema schema("bench", "Measure a model's load time, latency and memory", R"(
      skerry bench resnet50.onnx --threads 1
      skerry bench resnet50.onnx --shape 8x3x224x224 --seconds 10 --json
      skerry bench detector.onnx street.jpg --preprocess raw --profile
      skerry bench resnet50.onnx --backend gpu --precision fp16
      skerry bench detector.onnx --report detector.html
      skerry bench firmware/ --device qemu)");
  add_model(schema, options.model, runnable_help);
  schema.add("INPUT", field::samples(options.inputs),
             "Files as for `run`; without any, inputs are random");
  schema.add("--profile", field::boolean(options.profile),
             "Add the time and speed of each layer, and sums by operator. --report implies it",
             {.scope = Scope::no_sweeps});
  schema.add("--seconds S",
             field::number(options.seconds, "a number above 0", [](double x) { return x > 0; }),
             "How long to measure");
  schema.add("--runs N", field::integer(options.runs, 1), "Measure this many runs instead",
             {.excludes = "--seconds"});
  add_threads(schema, options.threads, Scope::everywhere);
  add_inference_options(schema, options);
  schema.add_rule([&options] { options.profile |= !options.report.empty(); });
  return schema;
}

}  // namespace skerry

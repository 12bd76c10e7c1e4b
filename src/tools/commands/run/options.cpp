#include "tools/commands/run/command.h"

namespace skerry {

Schema schema_of(RunOptions& options) {
  Schema schema("run", "Run a model, and show its top classes or its outputs", R"(
      skerry run resnet50.onnx photo.jpg --preprocess imagenet --labels labels.json
      skerry run resnet50.onnx photos/ --preprocess imagenet --top 1 --json
      skerry run filter.onnx audio=clip.npy state=zeros.npy -o outputs)");
  add_model(schema, options.model, runnable_help);
  schema.add("INPUT", field::samples(options.inputs), samples_help, {.is_required = true});
  schema.add("--labels FILE", field::input_file(options.labels),
             "Names of the classes, as many as the model has: JSON, or one a line");
  schema.add("--top K", field::integer(options.top, 1), "How many classes to show",
             {.default_text = std::to_string(RunOptions::default_top)});
  schema.add("-o,--output DIR", field::output_folder(options.output_folder),
             "Write each output there as a .npy file");
  add_threads(schema, options.threads);
  add_inference_options(schema, options);
  return schema;
}

}  // namespace skerry

#include "tools/commands/eval/command.h"

namespace skerry {

Schema schema_of(EvalOptions& options) {
  Schema schema("eval", "Measure a classifier's accuracy and loss on a data set", R"(
      skerry eval mnist.onnx --data images.idx.gz --truth labels.idx.gz
      skerry eval resnet50.onnx --data val/ --truth val.tsv --preprocess imagenet
      skerry eval pets.onnx --data class_folders/ --labels labels.txt)");
  add_model(schema, options.model, runnable_help);
  schema.add("--data PATH...", field::samples(options.inputs), samples_help, {.is_required = true});
  schema.add("--truth FILE", field::truth(options.truth),
             "Each sample's class: an array, or lines of file name and class. A folder of class "
             "folders needs none");
  schema.add("--labels FILE", field::input_file(options.labels),
             "Names of the classes, if the truth or the folders go by name");
  schema.add("--score-output NAME", field::text(options.score_output),
             "The output to judge, if several could be the scores");
  add_class_axis(schema, options);
  add_threads(schema, options.threads);
  add_inference_options(schema, options);
  return schema;
}

}  // namespace skerry

#include <climits>

#include "tools/commands/compile/command.h"

namespace skerry {

void add_target_options(Schema& schema, CompileOptions& options) {
  const auto store = [&options](const OptionValue& value) {
    options.target = &find_target(value.text);  // Its error lists the targets
    return true;
  };
  schema.add("--target NAME", {.store = store},
             "One of those that `skerry targets` lists, in any letter case",
             {.scope = Scope::no_sweeps});
  const OptionTraits with_target = {.needs = "--target"};
  schema.add("--ram SIZE", field::bytes(options.budget.ram),
             "The most RAM that it may take, such as 65536 or 64K", with_target);
  schema.add("--flash SIZE", field::bytes(options.budget.flash),
             "The most flash that it may take, such as 1M", with_target);
  schema.add("--max-subgraphs N", field::integer(options.max_subgraphs, 0, INT_MAX),
             "The most parts to give an accelerator; 0 gives it none", with_target);
}

Schema schema_of(CompileOptions& options) {
  Schema schema("compile", "Compile a model for a microcontroller or an accelerator", R"(
      skerry compile kws.onnx --target cortex-m4 --samples x.npy -o firmware
      skerry compile vww.int8.onnx --target cortex-m55 --ram 32K -o firmware --report vww.html
      skerry eval firmware --data x.npy --truth y.npy --device qemu
      skerry compile resnet18.onnx --target nvdla-small --samples photos --preprocess imagenet -o dla)");
  add_model(schema, options.model);
  add_target_options(schema, options);
  schema.at("--target").is_required = true;
  schema.add("-o,--output DIR", field::output_folder(options.output),
             "For build/, report.json and what emulation needs", {.is_required = true});
  schema.add("--name NAME", field::text(options.name), "Starts each name in the code",
             {.scope = Scope::no_sweeps, .default_text = "made from the file's name"});
  schema.add("--float", field::boolean(options.keeps_float),
             "Compile a float model without quantizing it; for an accelerator, only try the split",
             {.scope = Scope::no_sweeps, .keyword = "keep_float"});
  add_quantizer_options(schema, options);
  // The target decides these.
  for (const char* flag : {"--weight-bits", "--operators"}) schema.at(flag).scope = Scope::python;
  return schema;
}

Schema schema_of(TargetsOptions& options) {
  Schema schema("targets", "List what `compile` can compile for");
  add_json(schema, options);
  return schema;
}

}  // namespace skerry

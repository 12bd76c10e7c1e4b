#include "tools/commands/inspect/command.h"

namespace skerry {

Schema schema_of(InspectOptions& options) {
  Schema schema("inspect", "Show a model's inputs, outputs, operators and cost", R"(
      skerry inspect model.onnx
      skerry inspect detector.onnx --shape images=1x3x640x640 --json
      skerry inspect detector.onnx --backend gpu
      skerry inspect kws.onnx --target cortex-m4 --ram 64K
      skerry inspect detector.onnx --target tda4vm --deny Resize)");
  add_model(schema, options.model);
  add_shapes(schema, options.shapes);
  schema.add("--threads N", thread_count(options.threads), "Threads to work out the memory for");
  add_backend(schema, options.backend, Bf16::offered);
  add_json(schema, options);
  add_report(schema, options);

  schema.begin_group("What `compile` would make of it");
  add_target_options(schema, options.trial);
  const OptionTraits with_target = {.needs = "--target"};
  add_deny_lists(schema, options.trial, with_target);
  using quantization::Bits;
  schema.add(
      "--bits WIDTH",
      field::one_of<Bits>(options.trial.settings.bits, {{"8", Bits::eight}, {"16", Bits::sixteen}}),
      "8, or 16 on an accelerator that has it", with_target);
  return schema;
}

}  // namespace skerry

#include "tools/commands/quantize/carried_state.h"

#include "core/runtime/inputs.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/data/arrays/samples.h"

namespace skerry {

ModelInfo with_optional_state(ModelInfo model, const StateLinks& state) {
  for (const auto& [input, output] : state) {
    output_index(model, output);
    model.inputs[input_index(model, input)].optional = true;
  }
  return model;
}

std::unique_ptr<Dataset> with_carried_state(const Model& model, const Dataset& frames,
                                            const QuantizeOptions& options, Progress& progress) {
  require(
      frames.fixed_batch_size() <= 1,
      "--state follows one stream, but the model takes {} samples at a time; export it for one, "
      "or give the states as samples",
      frames.fixed_batch_size());
  const Engine engine(model, {.threads = options.threads});
  const std::vector<InputShape> shapes = assume_shapes(model.info.inputs, options.data.shapes);
  Tensors outputs;
  Index frame = 0;
  const auto next = [&](const ModelInfo& info) -> std::optional<Tensors> {
    progress.update("Carrying the state", frame, frames.size());
    if (frame == frames.size()) return std::nullopt;
    Tensors inputs = frames.read_range(frame++, 1);
    for (const auto& [input, output] : options.state) {
      const std::size_t i = input_index(info, input);
      if (!outputs.empty()) inputs[i] = outputs[output_index(info, output)];
      if (inputs[i].has_value()) continue;
      inputs[i] = Tensor::zeros(info.inputs[i].dtype, declared_sizes(shapes[i].value));
    }
    outputs = engine.run(inputs);
    return inputs;
  };
  try {
    return spool_feeds(next, model.info, scratch_folder(options.output), false);
  } catch (const Error& error) {
    fail("cannot feed back the outputs that --state names: {}", error.what());
  }
}

}  // namespace skerry

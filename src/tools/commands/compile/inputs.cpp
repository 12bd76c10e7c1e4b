#include <algorithm>

#include "core/base/text.h"
#include "tools/commands/common/batches.h"
#include "tools/commands/compile/toolchain.h"

namespace skerry {
namespace {

class OneSample final : public BatchSource {
 public:
  explicit OneSample(Tensors sample) : sample_(std::move(sample)) {}

  Index size() const override { return 1; }
  Index fixed_batch_size() const override { return 1; }
  Tensors read(std::span<const Index> /*samples*/) const override { return sample_; }

 private:
  Tensors sample_;
};

}  // namespace

bool check_samples(const Model& model, const CompileOptions& options, std::string_view float_does) {
  const bool has_samples = options.feeds || !options.inputs.empty();
  require(has_samples || options.keeps_float || is_quantized(model.graph),
          "{} is in float; give --samples to quantize it, or --float to {}", model.source,
          float_does);
  return has_samples;
}

void fix_inputs(ModelInfo& info, const std::map<std::string, Shape>& shapes,
                const Tensors& sample) {
  info.inputs = with_shapes(info.inputs, shapes);
  for (std::size_t i = 0; i < info.inputs.size(); ++i) {
    ValueInfo& input = info.inputs[i];
    const std::string name = printable(input.name);
    if (input.sequence || input.optional) continue;
    if (!sample.empty()) input = value_info(input.name, input.dtype, sample[i].shape());
    for (std::size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      auto& [size, label] = (*input.shape)[axis];
      const bool is_batch = (axis == 0 && input.shape->size() > 1) ||
                            lowercase(label).find("batch") != std::string::npos;
      if (size < 0 && is_batch) size = 1;
    }
    if (input.shape &&
        std::ranges::all_of(*input.shape, [](const Dimension& d) { return d.size >= 0; }))
      continue;
    Strings sizes;
    for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>(4, {-1})))
      sizes.push_back(std::to_string(std::max<Index>(axis.size, 1)));
    fail(
        "the input '{0}' is {1}, but compiled code has fixed sizes; give them, as in --shape "
        "{0}={2}",
        name, type_text(input), join(sizes, "x"));
  }
}

void keep_preprocessing(const QuantizeOptions& options, ModelInfo& info) {
  if (options.data.preprocess != Preprocess())
    write_metadata(with_metadata(options.data.preprocess, info.metadata), info.metadata);
}

quantization::Quantized quantize_roughly(Model model, const Tensors& sample,
                                         quantization::QuantizerConfig settings) {
  Progress silent;
  // Random samples cannot tell which layers need widening.
  if (settings.bits == quantization::Bits::automatic) settings.bits = quantization::Bits::eight;
  settings.accuracy_level = 0;
  settings.find_shares = false;
  return quantization::quantize(std::move(model), {OneSample(sample)}, settings, silent);
}

}  // namespace skerry

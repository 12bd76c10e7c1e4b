#include "core/base/text.h"
#include "tools/commands/quantize/command.h"

namespace skerry {
namespace {

using quantization::Bits;

Field state_links(StateLinks& links) {
  const auto store = [&links](const OptionValue& value) {
    const std::size_t equals = value.text.find('=');
    if (value.key) {
      links[*value.key] = value.text;
    } else if (equals != std::string::npos) {
      links[value.text.substr(0, equals)] = value.text.substr(equals + 1);
    }
    return value.key || equals != std::string::npos;
  };
  return {Field::Kind::mapping, "INPUT=OUTPUT", store};
}

std::optional<double> parse_share(std::string_view text) {
  if (!text.ends_with('%')) return parse_number(text);
  return parse_number(text.substr(0, text.size() - 1)).value_or(-1) / 100;
}

/// Takes "Conv" for both widths, "Add:8" for one, or a dict's entry with a list of widths.
Field operator_widths(quantization::Constraints& constraints) {
  const auto store = [&operators = constraints.operators](const OptionValue& value) {
    const std::size_t colon = value.text.find(':');
    const std::string widths = value.key                    ? value.text
                               : colon == std::string::npos ? "8,16"
                                                            : value.text.substr(colon + 1);
    if (!operators) operators.emplace();
    std::vector<int>& list = (*operators)[OpType(value.key.value_or(value.text.substr(0, colon)))];
    for (const std::string_view width : split(widths, ",")) {
      if (width != "8" && width != "16") return false;
      list.push_back(width == "8" ? 8 : 16);
    }
    return value.key || !list.empty();
  };
  return {Field::Kind::names,
          "entries such as Conv, Add:8 or Softmax:16, with widths among 8 and 16", store};
}

void add_precision_options(Schema& schema, quantization::QuantizerConfig& settings) {
  schema.begin_group("Precision (lists have commas; names may have * and ?)");
  schema.add("--bits WIDTH",
             field::one_of<Bits>(settings.bits, {{"auto", Bits::automatic},
                                                 {"8", Bits::eight},
                                                 {"16", Bits::sixteen},
                                                 {"mixed", Bits::mixed}}),
             "auto is 8, and wider wherever that would spoil the model. Or 8, or 16. mixed gives "
             "16 to as few layers as meet a goal",
             {.scope = Scope::no_sweeps});
  schema.add("--min-snr DB",
             field::number(settings.min_snr_db, "a number of decibels, such as 30",
                           [](double) { return true; }),
             "A goal for mixed: the outputs' signal to noise",
             {.default_text =
                  format("{}, without a truth or another goal", QuantizeOptions::default_snr_db)});
  schema.add("--max-accuracy-loss LOSS",
             field::parsed(settings.max_accuracy_loss, Field::Kind::number,
                           "a fraction below 1 or a percentage, such as 0.01 or 1%", parse_share,
                           [](double x) { return x >= 0 && x < 1; }),
             "A goal for mixed: the accuracy that it may lose, such as 0.01 or 1%",
             {.default_text = format("{}%, with a truth and no other goal",
                                     100 * QuantizeOptions::default_accuracy_loss)});
  schema.add_rule([&settings] {
    require(settings.bits == Bits::mixed || !(settings.min_snr_db || settings.max_accuracy_loss),
            "--min-snr and --max-accuracy-loss need --bits mixed");
  });
  schema.add("--accuracy-level N", field::integer(settings.accuracy_level, 0, 1),
             "0 takes each tensor's minimum and maximum; 1 works to lessen the error");
  schema.add("--iterations N", field::integer(settings.iterations, 0, 1000),
             "Rounds of bias correction, at accuracy level 1");
  schema.add("--widen NAMES", field::names(settings.wide_nodes), "Layers to give 16 bits");
  schema.add("--widen-weights NAMES", field::names(settings.wide_weight_nodes),
             "Layers whose weights alone get 16 bits");
  schema.add("--find-shares", field::boolean(settings.find_shares),
             "Measure each layer's share of the error", {.scope = Scope::internal});
  schema.add("--falls-back-to-float", field::boolean(settings.falls_back_to_float),
             "Keep in float what 8 or 16 bits would spoil", {.scope = Scope::internal});
}

void add_constraint_options(Schema& schema, quantization::Constraints& constraints) {
  schema.begin_group("Rules for the integers, to suit a chip or another runtime");
  schema.add("--signed", field::boolean(constraints.signed_activations),
             "Activations are int8 or int16, not unsigned");
  schema.add("--symmetric", field::boolean(constraints.symmetric_activations),
             "The ranges of activations are centred on 0");
  schema.add("--per-tensor", field::boolean(constraints.per_channel_weights),
             "A layer's weights have one scale, not one for each output channel",
             {.keyword = "per_channel", .is_negated = true});
  schema.add("--power-of-two", field::boolean(constraints.power_of_two_scales),
             "Scales are powers of two");
  schema.add("--weight-bits N", field::integer(constraints.weight_bits, 2, 8),
             "Bits of the weights in 8-bit layers");
  schema.add("--wide-weight-bits N", field::integer(constraints.wide_weight_bits, 2, 16),
             "Bits of the weights in 16-bit layers");
  schema.add("--operators OPS", operator_widths(constraints),
             "Quantize only these, in both widths or in the one given, such as "
             "Conv,Add:8,Softmax:16",
             {.if_empty = "leaves no operator to quantize"});
}

}  // namespace

void add_deny_lists(Schema& schema, QuantizeOptions& options, const OptionTraits& traits) {
  schema.add("--deny OPS", field::names(options.settings.denied_operators),
             "Operators to keep in float, on the CPU", traits);
  schema.add("--deny-nodes NAMES", field::names(options.settings.denied_nodes),
             "Layers to keep in float, on the CPU", traits);
}

void add_quantizer_options(Schema& schema, QuantizeOptions& options) {
  schema.add("--samples PATH...", field::samples(options.inputs),
             format("Inputs like the real ones. {}", samples_help),
             {.if_empty = "leaves no samples; give some that are like the model's real inputs"});
  schema.add("--max-samples N", field::integer(options.max_samples, 1),
             "Use at most this many, spread evenly", {.default_text = "all"});
  schema.add("--state INPUT=OUTPUT", state_links(options.state),
             "The samples are a stream, in which that input gets that output of the run before. "
             "Repeat it for several",
             {.scope = Scope::no_sweeps});
  schema.add("--truth FILE", field::truth(options.truth),
             "Each sample's class, to measure the first output's accuracy before and after");
  schema.add("--labels FILE", field::input_file(options.labels),
             "Names of the classes, if the truth or the folders go by name");
  schema.add("--only-nodes NAMES", field::names(options.only_nodes), "The only layers to quantize",
             {.scope = Scope::internal});
  add_class_axis(schema, options);
  add_threads(schema, options.threads);
  add_precision_options(schema, options.settings);
  add_deny_lists(schema, options);
  add_constraint_options(schema, options.settings.constraints);
  schema.begin_group("");
  add_shared_options(schema, options);
}

Schema schema_of(QuantizeOptions& options) {
  Schema schema("quantize", "Turn a float model into one of 8 or 16 bits", R"(
      skerry quantize resnet50.onnx --samples photos/ --preprocess imagenet -o int8.onnx
      skerry quantize kws.onnx --samples x.npy --truth y.npy -o int8.onnx --report kws.html
      skerry quantize model.onnx --samples x.npz --bits mixed --min-snr 35 -o mixed.onnx)");
  add_model(schema, options.model);
  schema.add("-o,--output FILE", field::output_file(options.output),
             "The ONNX file to write. Weights past 2 GB go to FILE.data", {.is_required = true});
  add_backend(schema, options.backend, Bf16::absent);
  add_quantizer_options(schema, options);
  schema.at("--samples").is_required = true;

  const OptionTraits internal = {.scope = Scope::internal};
  schema.add(
      "--external",
      field::one_of<ExternalWeights>(options.external, {{"true", ExternalWeights::always},
                                                        {"false", ExternalWeights::if_needed}}),
      "Write the weights to FILE.data, whatever their size", internal);
  schema.add("--unsigned-weights", field::boolean(options.unsigned_weights),
             "Store the weights as unsigned integers", internal);
  return schema;
}

}  // namespace skerry

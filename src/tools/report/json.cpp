#include "tools/report/json.h"

#include "tools/commands/quantize/findings.h"
#include "tools/commands/train/result.h"

namespace skerry {
namespace {

const char* name_of(ScoreKind kind) {
  switch (kind) {
    case ScoreKind::logits: return "logits";
    case ScoreKind::log_probabilities: return "log_probabilities";
    case ScoreKind::probabilities: return "probabilities";
    case ScoreKind::independent: return "independent";
    case ScoreKind::integers: break;
  }
  return "integers";
}

Json json_of(const ValueInfo& value) {
  Json json = {{"name", value.name}, {"dtype", name_of(value.dtype)}, {"shape", nullptr}};
  if (value.sequence) json["dtype"] = format("sequence of {}", name_of(value.dtype));
  if (value.dtype == DType::undefined) json["dtype"] = nullptr;
  if (value.shape) {
    Json& shape = json["shape"] = Json::array();
    for (const auto& [size, name] : *value.shape) {
      shape.push_back(size >= 0 ? Json(size) : name.empty() ? Json() : Json(name));
    }
  }
  return json;
}

Json json_of(const OutputSummary& output) {
  Json json = json_of(output.value);
  const auto& statistics = output.statistics;
  json["min"] = statistics ? Json(statistics->min) : Json();
  json["max"] = statistics ? Json(statistics->max) : Json();
  json["mean"] = statistics ? Json(statistics->mean) : Json();
  json["nans"] = output.nans;
  return json;
}

Json json_of(const WrittenFile& file) {
  Json json = json_of(file.value);
  json["path"] = file.path;
  return json;
}

Json json_of(const InspectResult::Operator& op) {
  return {{"op", op.op}, {"count", op.count}, {"supported", op.supported}};
}

Json with_work(Json json, const BenchResult::Work& work) {
  json["ms"] = milliseconds(work.seconds);
  json["share_of_time"] = work.share_of_time;
  json["share_of_peak"] = or_null(work.share_of_peak);
  json["macs"] = work.macs;
  json["bytes"] = work.bytes;
  return json;
}

Json json_of(const BenchResult::Layer& layer) {
  const StepProfile& step = layer.step;
  return with_work(
      {{"name", step.name}, {"op", step.op}, {"kernel", step.kernel}, {"shape", step.output_shape}},
      layer.work);
}

Json json_of(const BenchResult::Sum& op) {
  return with_work({{"op", op.name}, {"count", op.work.layers}}, op.work);
}

Json json_of(const ClippedInput& clipped) {
  return {{"input", clipped.input},
          {"share", clipped.share},
          {"low", clipped.low},
          {"high", clipped.high}};
}

using skerry::json_of;

template <class T>
Json list_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const Emulation& emulation) {
  return {{"target", emulation.target}, {"by", emulation.by_qemu ? "qemu" : "skerry"}};
}

Json json_of(const RunResult::Item& item, const std::vector<std::string>& labels) {
  Json top = Json::array();
  for (const auto& [index, score] : item.top) {
    top.push_back({{"index", index},
                   {"label", labels.empty() ? std::to_string(index) : labels[index]},
                   {"score", score}});
  }
  Json json = {{"input", item.input}, {"top", std::move(top)}};
  if (!item.outputs.empty()) json["outputs"] = list_of(item.outputs);
  return json;
}

}  // namespace

Json json_of(const InputShape& input) {
  Json json = json_of(input.value);
  json["assumed"] = input.assumed;
  return json;
}

void write_json(const RunResult& result, Sink out) {
  out("{\n  \"results\": [");
  for (const RunResult::Item& item : result.items) {
    out(&item == result.items.data() ? "\n    " : ",\n    ");
    out(text_of(json_of(item, result.labels)));
  }
  out(format("\n  ],\n  \"score_kind\": {},\n  \"files\": {}",
             text_of(result.scores ? Json(name_of(*result.scores)) : Json()),
             text_of(list_of(result.files))));
  if (!result.clipped.empty())
    out(format(",\n  \"clipped\": {}", text_of(list_of(result.clipped))));
  if (result.emulation) out(format(",\n  \"emulation\": {}", text_of(json_of(*result.emulation))));
  if (result.board) out(format(",\n  \"board\": {}", text_of(json_of(*result.board))));
  out("\n}\n");
}

void write_json(const EvalResult& result, Sink out) {
  const auto answers = static_cast<double>(result.answers);
  Json json = {{"samples", result.samples},
               {"top1", static_cast<double>(result.top1) / answers},
               {"top5", static_cast<double>(result.top5) / answers},
               {"loss", or_null(result.loss)},
               {"score_kind", name_of(result.scores)}};
  if (!result.clipped.empty()) json["clipped"] = list_of(result.clipped);
  if (result.emulation) json["emulation"] = json_of(*result.emulation);
  if (result.board) json["board"] = json_of(*result.board);
  write(json, out);
}

Json json_of(const InspectResult& result) {
  const ModelInfo& info = result.info;
  Json json = {{"producer", info.producer},
               {"opset", info.opset},
               {"metadata", info.metadata},
               {"inputs", list_of(info.inputs)},
               {"outputs", list_of(info.outputs)},
               {"operators", list_of(result.operators)},
               {"parameters", result.parameters},
               {"parameter_bytes", result.parameter_bytes},
               {"cost", nullptr},
               {"problem", nullptr}};
  if (const auto& cost = result.cost) {
    json["cost"] = {{"inputs", list_of(cost->inputs)},
                    {"macs", cost->macs},
                    {"weight_bytes", cost->weight_bytes},
                    {"working_bytes", cost->arena_bytes},
                    {"complete", cost->complete}};
  } else {
    json["problem"] = result.problem;
  }
  return json;
}

void write_json(const InspectResult& result, Sink out) { write(json_of(result), out); }

Json json_of(const BenchResult& result) {
  Json json = {{"cpu", result.cpu},
               {"isa", result.isa},
               {"precision", result.precision},
               {"threads", result.threads},
               {"inputs", list_of(result.inputs)},
               {"load_ms", milliseconds(result.load_seconds)},
               {"first_run_ms", milliseconds(result.first_run_seconds)},
               {"runs", result.runs},
               {"latency_ms",
                {{"min", milliseconds(result.min_seconds)},
                 {"median", milliseconds(result.median_seconds)},
                 {"p90", milliseconds(result.p90_seconds)},
                 {"max", milliseconds(result.max_seconds)},
                 {"mean", milliseconds(result.mean_seconds)},
                 {"std", milliseconds(result.deviation_seconds)}}},
               {"peak_memory_bytes", result.peak_memory_bytes},
               {"board", json_of(result.board)}};
  if (const auto& profile = result.profile) {
    json["profile"] = {{"peak_macs_per_second", profile->peak_macs},
                       {"layers", list_of(profile->layers)},
                       {"operators", list_of(profile->operators)}};
  }
  return json;
}

void write_json(const BenchResult& result, Sink out) { write(json_of(result), out); }

void write_json(const TrainResult& result, Sink out) {
  Json json = {{"format_version", 1},
               {"output", result.output.string()},
               {"loss", result.loss},
               {"samples", result.samples},
               {"test_samples", result.test_samples},
               {"settings", Json::object()},
               {"threads", result.threads},
               {"trained_weights", result.trained_weights()},
               {"parameters", Json::array()},
               {"epochs", Json::array()},
               {"samples_per_second", result.samples_per_second()},
               {"peak_memory_bytes", result.peak_memory_bytes},
               {"board", json_of(result.board)}};
  for (const auto& [flag, text] : result.settings.texts()) {
    std::string key = flag;
    std::ranges::replace(key, '-', '_');
    json["settings"][key] = Json::accept(text) ? Json::parse(text) : Json(text);
  }
  for (const auto& [name, shape] : result.parameters) json["parameters"].push_back(name);
  for (const training::Epoch& epoch : result.epochs) {
    json["epochs"].push_back({{"train_loss", epoch.train_loss},
                              {"train_accuracy", or_null(epoch.train_accuracy)},
                              {"test_loss", or_null(epoch.test_loss)},
                              {"test_accuracy", or_null(epoch.test_accuracy)},
                              {"train_seconds", epoch.train_seconds},
                              {"lr", epoch.rate}});
  }
  write(json, out);
}

Json json_of(const std::vector<quantization::OutputFinding>& outputs) {
  Json list = Json::array();
  for (const auto& [name, snr_db] : outputs) list.push_back({{"name", name}, {"snr_db", snr_db}});
  return list;
}

Json json_of(const std::optional<quantization::Findings>& findings) {
  if (!findings) return nullptr;
  const quantization::WideningCost& widening = findings->widening;
  return {{"samples", findings->samples},
          {"held_out_samples", findings->held_out},
          {"widening",
           {{"layers", widening.layers},
            {"estimated_time_ratio", widening.time_ratio},
            {"size_ratio", widening.size_ratio}}},
          {"outputs", json_of(findings->outputs)},
          {"top1_agreement", or_null(findings->top1_agreement)},
          {"float_accuracy", or_null(findings->float_accuracy)},
          {"quantized_accuracy", or_null(findings->quantized_accuracy)},
          {"mac_share_8bit", findings->mac_share_8bit},
          {"activation_share_8bit", findings->activation_share_8bit},
          {"notes", findings->notes}};
}

Json json_of_layers(const quantization::Findings& findings) {
  Json list = Json::array();
  for (const std::size_t position : worst_first(findings)) {
    const quantization::LayerFinding& layer = findings.layers[position];
    list.push_back({{"name", layer.name},
                    {"op", layer.op},
                    {"position", position},
                    {"bits", layer.bits},
                    {"weight_bits", or_null(layer.weight_bits)},
                    {"reason", layer.reason},
                    {"error_share", or_null(layer.error_share)},
                    {"snr_db", layer.snr_db},
                    {"weight_snr_db", or_null(layer.weight_snr_db)},
                    {"min", layer.min},
                    {"max", layer.max},
                    {"seen_min", layer.seen_min},
                    {"seen_max", layer.seen_max},
                    {"clipped", layer.clipped}});
  }
  return list;
}

void write_json(const QuantizeResult& result, Sink out) {
  const quantization::Findings& findings = result.findings;
  Json json = json_of(verdict_of(findings));
  json["output"] = result.output.string();
  json.update(json_of(std::optional(findings)));
  json.update({{"float_weight_bytes", result.float_bytes},
               {"quantized_weight_bytes", result.quantized_bytes},
               {"layers", json_of_layers(findings)}});
  write(json, out);
}

}  // namespace skerry

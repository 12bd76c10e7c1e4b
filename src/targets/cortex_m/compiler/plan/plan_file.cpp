#include <charconv>

#include "core/base/mapped.h"
#include "targets/common/plan_json.h"
#include "targets/cortex_m/compiler/plan/plan.h"

namespace skerry::cortex_m {
namespace {

using namespace plan_json;

constexpr const char* rule =
    "y = clamp(((sum + bias) * multiplier + 2^31 >> 32) + zero, -128, 127)";

Json port_json(const Port& port) {
  return {{"name", port.name},
          {"model_dtype", name_of(port.model_dtype)},
          {"model_shape", port.model_shape},
          {"dtype", name_of(port.quant.dtype)},
          {"zero", port.quant.zero_point()},
          {"scale", port.quant.scale()},
          {"shape", port.shape},
          {"model_strides", port.strides},
          {"offset", port.offset}};
}

Json call_json(const Call& call) {
  Json json = {{"name", call.name}, {"op", call.label},           {"kernel", call.kernel},
               {"macs", call.macs}, {"pointers", Json::object()}, {"arguments", Json::object()}};
  for (const auto& [name, constant, offset] : call.pointers) {
    json["pointers"][name]["offset"] = offset;
    if (constant >= 0) json["pointers"][name]["constant"] = constant;
  }
  for (const auto& [name, words] : call.arguments) {
    for (const Word& word : words)
      json["arguments"][name].push_back(std::visit([](auto x) { return Json(x); }, word));
  }
  return json;
}

Json constant_json(const Tensor& constant) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const std::byte byte : std::span(constant.bytes(), constant.byte_size()))
    hex += {digits[std::to_integer<int>(byte) / 16], digits[std::to_integer<int>(byte) % 16]};
  return {{"dtype", name_of(constant.dtype())}, {"hex", hex}};
}

Port port_from(const Json& json) {
  return {json.at("name"),
          dtype_named(json.at("model_dtype")),
          json.at("model_shape").get<Shape>(),
          {dtype_named(json.at("dtype")),
           {json.at("scale").get<float>()},
           {json.at("zero").get<Index>()}},
          json.at("shape").get<Shape>(),
          json.at("model_strides").get<Shape>(),
          json.at("offset")};
}

Call call_from(const Json& json) {
  Call call = {json.at("name"), json.at("op"), json.at("kernel"), json.at("macs")};
  for (const auto& [name, place] : json.at("pointers").items())
    call.pointers.push_back({name, place.value("constant", -1), place.at("offset")});
  for (const auto& [name, words] : json.at("arguments").items()) {
    Argument& argument = call.arguments.emplace_back(Argument{name});
    for (const Json& word : words)
      argument.words.push_back(word.is_number_float() ? Word(word.get<float>()) : word.get<int>());
  }
  return call;
}

Tensor constant_from(const Json& json) {
  const auto& hex = json.at("hex").get_ref<const std::string&>();
  const DType dtype = dtype_named(json.at("dtype"));
  Tensor constant(dtype, {static_cast<Index>(hex.size() / 2 / size_of(dtype))});
  auto* bytes = reinterpret_cast<std::uint8_t*>(constant.bytes());
  for (std::size_t i = 0; i < constant.byte_size(); ++i)
    std::from_chars(&hex[2 * i], &hex[2 * i] + 2, bytes[i], 16);
  return constant;
}

}  // namespace

std::string plan_text(const FirmwarePlan& plan) {
  return write(*plan.target, {{"name", plan.name},
                              {"fixed_point_rule", rule},
                              {"arena_bytes", plan.arena_bytes},
                              {"inputs", mapped(plan.inputs, port_json)},
                              {"outputs", mapped(plan.outputs, port_json)},
                              {"steps", mapped(plan.calls, call_json)},
                              {"constants", mapped(plan.constants, constant_json)}});
}

FirmwarePlan plan_from(const Target& target, const Json& json) {
  return {&target,
          json.at("name"),
          mapped(json.at("inputs"), port_from),
          mapped(json.at("outputs"), port_from),
          mapped(json.at("steps"), call_from),
          mapped(json.at("constants"), constant_from),
          json.at("arena_bytes")};
}

}  // namespace skerry::cortex_m

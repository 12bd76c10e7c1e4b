#include "core/onnx/writer/messages.h"

#include "core/base/interrupt.h"
#include "core/platform/files/blob.h"

namespace skerry::onnx {
namespace {

/// Smaller tensors stay in the model, since shape inference reads no other file.
constexpr std::size_t least_external_bytes = 1024;

/// A page, so that a reader can map each tensor.
constexpr std::size_t external_alignment = 4096;

std::string packed(const Tensor& tensor) {
  const int bits = bits_of(tensor.dtype());
  std::string bytes(divide_up(tensor.size() * bits, 8), '\0');
  for (Index i = 0; i < tensor.size(); ++i) {
    const int code = std::to_integer<int>(tensor.bytes()[i]) & ((1 << bits) - 1);
    bytes[i * bits / 8] = static_cast<char>(bytes[i * bits / 8] | code << (i * bits % 8));
  }
  return bytes;
}

/// Fills a TypeProto.
void write_type(Message& type, ValueInfo info) {
  if (info.optional || info.sequence) {
    Message container(type, info.optional ? 9 : 4);
    (info.optional ? info.optional : info.sequence) = false;
    Message item(container, 1);
    return write_type(item, std::move(info));
  }
  Message tensor(type, 1);
  tensor.add_int32(1, static_cast<int>(info.dtype));
  if (!info.shape) return;
  // A nested writer would drop an empty message, but a scalar's shape and an open axis are such.
  std::string shape;
  for (const auto& [size, name] : *info.shape) {
    std::string axis;
    Message dimension(axis);
    size >= 0 ? dimension.add_int64(1, size) : write_text(dimension, 2, name);
    Message(shape).add_message(1, axis);
  }
  tensor.add_message(2, shape);
}

}  // namespace

void write_text(Message& parent, int field, std::string_view text) {
  if (!text.empty()) parent.add_string(field, text.data(), text.size());
}

void write_entry(Message& parent, int field, std::string_view key, std::string_view value) {
  Message entry(parent, field);
  write_text(entry, 1, key);
  write_text(entry, 2, value);
}

void write_value_info(Message& parent, int field, const ValueInfo& info) {
  Message message(parent, field);
  write_text(message, 1, info.name);
  if (info.dtype == DType::undefined) return;
  Message type(message, 2);
  write_type(type, info);
}

void write_tensor(Message& parent, int field, std::string_view name, const Tensor& tensor,
                  ExternalData* external) {
  check_interrupt();
  require(tensor.has_value() && tensor.dtype() != DType::sequence,
          "the constant '{}' is not a tensor", name);
  Message message(parent, field);
  for (const Index size : tensor.shape()) message.add_int64(1, size);
  message.add_int32(2, static_cast<int>(tensor.dtype()));
  write_text(message, 8, name);
  if (tensor.dtype() == DType::string) {
    for (const std::string_view text : tensor.values<std::string_view>())
      message.add_bytes(6, text.data(), text.size());
    return;
  }
  const bool is_narrow = bits_of(tensor.dtype()) < 8;
  const std::string narrow = is_narrow ? packed(tensor) : "";
  const std::string_view bytes = is_narrow ? narrow : as_text({tensor.bytes(), tensor.byte_size()});
  if (external == nullptr || bytes.size() < least_external_bytes)
    return message.add_bytes(9, bytes.data(), bytes.size());

  const std::size_t gap = -external->size % external_alignment;
  external->file.write(std::string(gap, '\0'));
  external->file.write(bytes);
  write_entry(message, 13, "location", external->name);
  write_entry(message, 13, "offset", std::to_string(external->size + gap));
  write_entry(message, 13, "length", std::to_string(bytes.size()));
  message.add_enum(14, 1);
  external->size += gap + bytes.size();
}

void write_attribute_value(Message& attribute, const Attribute::Value& value) {
  int kind = 0;
  if (const auto* real = std::get_if<float>(&value)) {
    kind = 1;
    attribute.add_float(2, *real);
  } else if (const auto* integer = std::get_if<Index>(&value)) {
    kind = 2;
    attribute.add_int64(3, *integer);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    kind = 3;
    attribute.add_bytes(4, *text);
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    kind = 4;
    write_tensor(attribute, 5, "", *tensor, nullptr);
  } else if (const auto* reals = std::get_if<Floats>(&value)) {
    kind = 6;
    for (const float x : *reals) attribute.add_float(7, x);
  } else if (const auto* ints = std::get_if<Ints>(&value)) {
    kind = 7;
    for (const Index x : *ints) attribute.add_int64(8, x);
  } else {
    kind = 8;
    for (const std::string& x : std::get<Strings>(value)) attribute.add_bytes(9, x);
  }
  attribute.add_enum(20, kind);
}

}  // namespace skerry::onnx

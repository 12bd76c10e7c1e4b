#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace skerry::onnx {

/// Reads the fields of one protobuf message. Unlike protozero alone, it checks each wire type.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  /// The number of the next field, or 0 at the end. Skips the last one if it was not read.
  int next() {
    if (unread_) reader_.skip();
    unread_ = reader_.next();
    return unread_ ? static_cast<int>(reader_.tag()) : 0;
  }

  std::int64_t integer() { return take(Wire::varint).get_int64(); }
  float real() { return take(Wire::fixed32).get_float(); }

  /// A string, bytes or a nested message.
  std::string_view bytes() {
    const protozero::data_view view = take(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// Appends a repeated field of numbers, packed or not.
  template <class T>
  void append(std::vector<T>& values) {
    if (reader_.wire_type() != Wire::length_delimited) {
      if constexpr (std::is_same_v<T, float>) values.push_back(real());
      if constexpr (std::is_same_v<T, double>) values.push_back(take(Wire::fixed64).get_double());
      if constexpr (std::is_integral_v<T>) values.push_back(integer());
    } else if constexpr (std::is_integral_v<T>) {
      for (const T value : take(Wire::length_delimited).get_packed_int64()) values.push_back(value);
    } else {
      const std::string_view packed = bytes();
      require(packed.size() % sizeof(T) == 0, "it is damaged: a list of floats ends inside one");
      const std::size_t before = values.size();
      values.resize(before + packed.size() / sizeof(T));
      packed.copy(reinterpret_cast<char*>(values.data() + before), packed.size());
    }
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& take(Wire wire) {
    if (reader_.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
    unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

/// The key of `Node::scopes` in a node's metadata.
constexpr std::string_view scopes_key = "pkg.torch.onnx.name_scopes";

/// The last string, bytes or message with that field number; empty if there is none.
inline std::string_view field_of(std::string_view message, int number) {
  std::string_view found;
  for (Fields f(message); const int field = f.next();) {
    if (field == number) found = f.bytes();
  }
  return found;
}

/// The strings, bytes or messages of a repeated field.
inline std::vector<std::string_view> all_of_field(std::string_view message, int number) {
  std::vector<std::string_view> found;
  for (Fields f(message); const int field = f.next();) {
    if (field == number) found.push_back(f.bytes());
  }
  return found;
}

}  // namespace skerry::onnx

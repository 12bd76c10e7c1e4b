#pragma once

// The messages of an ONNX file that hold no graph.

#include <protozero/pbf_writer.hpp>

#include "core/graph/graph.h"
#include "core/platform/files/atomic_file.h"

namespace skerry::onnx {

using Message = protozero::pbf_writer;

/// The file beside a model that takes its large tensors.
struct ExternalData {
  AtomicFile& file;
  std::string name;
  std::size_t size = 0;
};

/// Each of these adds one field, of that number, to `parent`.
void write_text(Message& parent, int field, std::string_view text);
void write_entry(Message& parent, int field, std::string_view key, std::string_view value);
void write_value_info(Message& parent, int field, const ValueInfo& info);

/// `external` may be null.
void write_tensor(Message& parent, int field, std::string_view name, const Tensor& tensor,
                  ExternalData* external);

/// Writes the type and value of any attribute but a graph.
void write_attribute_value(Message& attribute, const Attribute::Value& value);

}  // namespace skerry::onnx

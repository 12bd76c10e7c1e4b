#include <flatbuffers/flatbuffers.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/platform/files/atomic_file.h"
#include "train/artifacts/checkpoint.h"
#include "train/artifacts/checkpoint_fields.h"

namespace skerry {
namespace {

namespace fb = flatbuffers;
namespace field = checkpoint_fields;

/// FlatBuffers holds up to 2 GiB.
constexpr std::size_t max_bytes = 2'100'000'000;

/// A little more than the file takes, so that the buffer need not grow.
std::size_t room_for(const Checkpoint& checkpoint) {
  constexpr std::size_t table = 512;
  std::size_t bytes = table;
  for (const auto* list : {&checkpoint.trainable, &checkpoint.frozen}) {
    for (const auto& [name, tensor] : *list) bytes += table + name.size() + tensor.byte_size();
  }
  if (checkpoint.optimizer) {
    for (const auto& [name, moments] : checkpoint.optimizer->moments) {
      bytes += table + name.size();
      for (const Tensor& moment : moments) bytes += table + moment.byte_size();
    }
  }
  for (const auto& [name, value] : checkpoint.properties) {
    const auto* text = std::get_if<std::string>(&value);
    bytes += table + name.size() + (text != nullptr ? text->size() : 0);
  }
  require(bytes <= max_bytes, "the checkpoint would take {}, but its format holds 2 GB",
          byte_text(static_cast<double>(bytes)));
  return bytes;
}

class CheckpointWriter {
 public:
  explicit CheckpointWriter(const Checkpoint& checkpoint) : b_(room_for(checkpoint)) {
    const Offset module =
        table({{field::module::trainable, parameters(checkpoint.trainable, checkpoint.nominal)},
               {field::module::frozen, parameters(checkpoint.frozen, checkpoint.nominal)},
               {field::module::nominal, static_cast<std::uint8_t>(checkpoint.nominal)}});
    const Offset groups = checkpoint.optimizer ? list({group(*checkpoint.optimizer)}) : Offset();
    const Offset bag = checkpoint.properties.empty() ? Offset() : properties(checkpoint);
    const Offset root = table({{field::root::version, field::version},
                               {field::root::module, module},
                               {field::root::groups, groups},
                               {field::root::properties, bag}});
    b_.Finish(root, field::identifier);
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(b_.GetBufferPointer()), b_.GetSize()};
  }

 private:
  using Offset = fb::Offset<void>;

  using Field = std::pair<fb::voffset_t,
                          std::variant<Offset, std::uint8_t, std::int32_t, std::int64_t, float>>;

  /// What a table points to must be written before it starts. A braced list is evaluated in order,
  /// so the file's bytes are the same with any compiler.
  Offset table(std::initializer_list<Field> fields) {
    const fb::uoffset_t start = b_.StartTable();
    for (const Field& entry : fields)
      std::visit([&](auto x) { add(entry.first, x); }, entry.second);
    return b_.EndTable(start);
  }

  void add(fb::voffset_t slot, Offset offset) { b_.AddOffset(slot, offset); }
  void add(fb::voffset_t slot, auto number) { b_.AddElement(slot, number, {}); }

  Offset list(const std::vector<Offset>& items) { return b_.CreateVector(items).Union(); }
  Offset text(const std::string& value) { return b_.CreateString(value).Union(); }

  Offset tensor(const std::string& name, const Tensor& value) {
    const auto* data = reinterpret_cast<const std::uint8_t*>(value.bytes());
    return table({{field::tensor::name, text(name)},
                  {field::tensor::dims, b_.CreateVector(value.shape()).Union()},
                  {field::tensor::type, static_cast<std::int32_t>(value.dtype())},
                  {field::tensor::data, b_.CreateVector(data, value.byte_size()).Union()}});
  }

  Offset parameters(const std::vector<NamedTensor>& tensors, bool nominal = false) {
    return list(mapped(tensors, [&](const NamedTensor& item) {
      return tensor(item.name, nominal ? Tensor(item.tensor.dtype(), {0}) : item.tensor);
    }));
  }

  Offset group(const Checkpoint::Optimizer& optimizer) {
    std::vector<Offset> items;
    for (const auto& [parameter, tensors] : optimizer.moments) {
      std::vector<NamedTensor> named;
      for (const Tensor& moment : tensors)
        named.push_back({format("momentum{}", named.size()), moment});
      items.push_back(table(
          {{field::state::name, text(parameter)}, {field::state::moments, parameters(named)}}));
    }
    return table({{field::group::name, text("group0")},
                  {field::group::step, optimizer.step},
                  {field::group::rate, optimizer.rate},
                  {field::group::states, list(items)}});
  }

  Offset stored(const std::string& value) { return text(value); }
  static auto stored(auto number) { return number; }

  template <class T>
  Offset properties_of(const Checkpoint& checkpoint) {
    std::vector<Offset> items;
    for (const auto& [key, property] : checkpoint.properties) {
      const T* value = std::get_if<T>(&property);
      if (value == nullptr) continue;
      items.push_back(
          table({{field::property::name, text(key)}, {field::property::value, stored(*value)}}));
    }
    return list(items);
  }

  Offset properties(const Checkpoint& checkpoint) {
    return table({{field::properties::ints, properties_of<std::int64_t>(checkpoint)},
                  {field::properties::floats, properties_of<float>(checkpoint)},
                  {field::properties::strings, properties_of<std::string>(checkpoint)}});
  }

  fb::FlatBufferBuilder b_;
};

}  // namespace

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  write_file(path, CheckpointWriter(checkpoint).bytes());
}

std::string checkpoint_bytes(const Checkpoint& checkpoint) {
  return std::string(CheckpointWriter(checkpoint).bytes());
}

}  // namespace skerry

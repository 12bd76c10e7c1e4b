#include <flatbuffers/flatbuffers.h>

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
    const Offset trainable = parameters(checkpoint.trainable, checkpoint.nominal);
    const Offset frozen = parameters(checkpoint.frozen, checkpoint.nominal);
    const Offset module = table([&] {
      b_.AddOffset(field::module::trainable, trainable);
      b_.AddOffset(field::module::frozen, frozen);
      b_.AddElement<std::uint8_t>(field::module::nominal, checkpoint.nominal ? 1 : 0, 0);
    });
    const Offset groups = checkpoint.optimizer ? list({group(*checkpoint.optimizer)}) : Offset();
    const Offset bag = checkpoint.properties.empty() ? Offset() : properties(checkpoint);
    const Offset root = table([&] {
      b_.AddElement<std::int32_t>(field::root::version, field::version, 0);
      b_.AddOffset(field::root::module, module);
      b_.AddOffset(field::root::groups, groups);
      b_.AddOffset(field::root::properties, bag);
    });
    b_.Finish(root, field::identifier);
  }

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(b_.GetBufferPointer()), b_.GetSize()};
  }

 private:
  using Offset = fb::Offset<void>;

  template <class Fill>
  Offset table(const Fill& fill) {
    const fb::uoffset_t start = b_.StartTable();
    fill();
    return b_.EndTable(start);
  }

  Offset list(const std::vector<Offset>& items) { return b_.CreateVector(items).Union(); }
  Offset text(const std::string& value) { return b_.CreateString(value).Union(); }

  Offset tensor(const std::string& name, const Tensor& value) {
    const Offset label = text(name);
    const Offset dims = b_.CreateVector(value.shape()).Union();
    const Offset data =
        b_.CreateVector(reinterpret_cast<const std::uint8_t*>(value.bytes()), value.byte_size())
            .Union();
    return table([&] {
      b_.AddOffset(field::tensor::name, label);
      b_.AddOffset(field::tensor::dims, dims);
      b_.AddElement(field::tensor::type, static_cast<std::int32_t>(value.dtype()), 0);
      b_.AddOffset(field::tensor::data, data);
    });
  }

  Offset parameters(const std::vector<NamedTensor>& tensors, bool nominal = false) {
    std::vector<Offset> items;
    items.reserve(tensors.size());
    for (const auto& [name, value] : tensors)
      items.push_back(tensor(name, nominal ? Tensor(value.dtype(), {0}) : value));
    return list(items);
  }

  Offset group(const Checkpoint::Optimizer& optimizer) {
    std::vector<Offset> items;
    for (const auto& [parameter, tensors] : optimizer.moments) {
      std::vector<NamedTensor> named;
      for (const Tensor& moment : tensors)
        named.push_back({format("momentum{}", named.size()), moment});
      const Offset name = text(parameter);
      const Offset moments = parameters(named);
      items.push_back(table([&] {
        b_.AddOffset(field::state::name, name);
        b_.AddOffset(field::state::moments, moments);
      }));
    }
    const Offset name = text("group0");
    const Offset states = list(items);
    return table([&] {
      b_.AddOffset(field::group::name, name);
      b_.AddElement<std::int64_t>(field::group::step, optimizer.step, 0);
      b_.AddElement<float>(field::group::rate, optimizer.rate, 0);
      b_.AddOffset(field::group::states, states);
    });
  }

  template <class T>
  Offset properties_of(const Checkpoint& checkpoint) {
    std::vector<Offset> items;
    for (const auto& [key, property] : checkpoint.properties) {
      const T* value = std::get_if<T>(&property);
      if (value == nullptr) continue;
      const Offset name = text(key);
      Offset words;
      if constexpr (std::is_class_v<T>) words = text(*value);
      items.push_back(table([&] {
        b_.AddOffset(field::property::name, name);
        b_.AddOffset(field::property::value, words);
        if constexpr (!std::is_class_v<T>) b_.AddElement<T>(field::property::value, *value, 0);
      }));
    }
    return list(items);
  }

  Offset properties(const Checkpoint& checkpoint) {
    const Offset ints = properties_of<std::int64_t>(checkpoint);
    const Offset floats = properties_of<float>(checkpoint);
    const Offset strings = properties_of<std::string>(checkpoint);
    return table([&] {
      b_.AddOffset(field::properties::ints, ints);
      b_.AddOffset(field::properties::floats, floats);
      b_.AddOffset(field::properties::strings, strings);
    });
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

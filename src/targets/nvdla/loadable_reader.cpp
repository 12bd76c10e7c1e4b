#include "core/encoding/flat_tables.h"
#include "targets/nvdla/loadable.h"
#include "targets/nvdla/loadable_fields.h"

namespace skerry::nvdla {
namespace {

class Reader : FlatReader {
 public:
  using FlatReader::FlatReader;

  Loadable read() {
    const Table top = root();
    Loadable file = {number<Version>(top, field::root::version)};
    check(top->CheckField(field::root::version));
    list(top, field::root::tasks, file.tasks, field::id);
    list(top, field::root::memories, file.memories, field::id);
    list(top, field::root::addresses, file.addresses, field::id);
    list(top, field::root::blobs, file.blobs, 0);
    list(top, field::root::tensors, file.tensors, field::tensor::id);
    list(top, field::root::submits, file.submits, field::id);
    return file;
  }

 private:
  /// `id` is 0 for tables that have none.
  template <class Entry>
  void list(Table top, Slot slot, std::vector<Entry>& entries, Slot id) {
    for (const Table t : tables(top, slot)) {
      const std::size_t found = id != 0 ? number<std::uint16_t>(t, id) : entries.size();
      require(found == entries.size(), "entry {} of a list has the id {}, but they must be equal",
              entries.size(), found);
      fill(t, entries.emplace_back());
    }
  }

  template <class T>
  void get(Table t, Slot slot, T& value) {
    value = number<T>(t, slot);
  }

  void fill(Table t, Loadable::Task& task) {
    get(t, field::task::interface, task.interface);
    task.addresses = numbers<std::uint16_t>(t, field::task::addresses);
  }

  void fill(Table t, Loadable::Memory& memory) {
    get(t, field::memory::domain, memory.domain);
    get(t, field::memory::flags, memory.flags);
    get(t, field::memory::size, memory.size);
    get(t, field::memory::alignment, memory.alignment);
    get(t, field::memory::bind_id, memory.bind_id);
    get(t, field::memory::tensor, memory.tensor);
    const auto names = texts(t, field::memory::contents);
    const auto offsets = numbers<std::uint64_t>(t, field::memory::offsets);
    check(names.size() == offsets.size());
    for (std::size_t i = 0; i < names.size(); ++i)
      memory.contents.push_back({names[i], offsets[i]});
  }

  void fill(Table t, Loadable::Address& address) {
    get(t, field::address::memory, address.memory);
    get(t, field::address::offset, address.offset);
    get(t, field::address::size, address.size);
  }

  void fill(Table t, Loadable::Blob& blob) {
    blob.name = text(t, field::blob::name);
    get(t, field::blob::interface, blob.interface);
    get(t, field::blob::kind, blob.kind);
    get(t, field::blob::version, blob.version);
    const ByteSpan data = elements<std::uint8_t>(t, field::blob::data);
    const auto size = number<std::uint64_t>(t, field::blob::size);
    check(size <= data.size());
    blob.data = as_text(data.first(size));
  }

  void fill(Table t, Loadable::TensorDesc& tensor) {
    namespace f = field::tensor;
    tensor.name = text(t, f::name);
    get(t, f::memory, tensor.memory);
    get(t, f::size, tensor.size);
    get(t, f::offset, tensor.offset);
    get(t, f::data_format, tensor.data_format);
    get(t, f::data_type, tensor.data_type);
    get(t, f::data_category, tensor.data_category);
    get(t, f::pixel_format, tensor.pixel_format);
    get(t, f::n, tensor.n);
    get(t, f::c, tensor.c);
    get(t, f::h, tensor.h);
    get(t, f::w, tensor.w);
    get(t, f::line_stride, tensor.line_stride);
    get(t, f::surface_stride, tensor.surface_stride);
  }

  void fill(Table t, Loadable::Submit& submit) {
    submit.tasks = numbers<std::uint16_t>(t, field::submit::tasks);
  }
};

}  // namespace

Loadable read(std::string_view bytes) {
  try {
    return Reader(std::as_bytes(std::span(bytes))).read();
  } catch (const Error&) {
    // NVIDIA's older files have no identifier, so it can only choose the message.
    require(bytes.size() >= 8 && bytes.substr(4, 4) == field::identifier,
            "it is not an NVDLA loadable, or it is cut off; compile it again");
    throw;
  }
}

}  // namespace skerry::nvdla

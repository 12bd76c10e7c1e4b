// Reads and writes a loadable, which is a FlatBuffer. One list of fields for each table serves both
// directions. NVIDIA's runtime follows a null pointer for any list or name that is absent, so the
// writer leaves none out, even if it is empty.

#include "targets/nvdla/loadable.h"

#include <functional>
#include <type_traits>

#include "core/encoding/flat_tables.h"

namespace skerry::nvdla {
namespace {

using Slot = FlatReader::Slot;
using Id = std::uint16_t;

constexpr const char* identifier = "NVDA";
constexpr Slot version_slot = 4;

/// Hands each field of a table to `io`, with its slot. `T` is const for the writer.
template <class T>
void visit_fields(T& table, auto& io) {
  using Table = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Table, Loadable>) {
    io.field(version_slot, table.version);
    io.tables(6, table.tasks);
    io.tables(8, table.memories);
    io.tables(10, table.addresses);
    io.empty_list(12);  // Events
    io.tables(14, table.blobs);
    io.tables(16, table.tensors);
    io.empty_list(18);  // Relocations
    io.tables(20, table.submits);
  } else if constexpr (std::is_same_v<Table, Loadable::Task>) {
    io.id(4);
    io.field(6, table.interface);
    io.constant(8, std::int16_t{-1});  // Any instance of the hardware
    io.field(10, table.addresses);
    io.empty_list(12);  // Actions before the task
    io.empty_list(14);  // Actions after it
  } else if constexpr (std::is_same_v<Table, Loadable::Memory>) {
    io.id(4);
    io.field(6, table.domain);
    io.field(8, table.flags);
    io.field(10, table.size);
    io.field(12, table.alignment);
    io.contents(14, 16, table.contents);
    io.field(18, table.bind_id);
    io.field(20, table.tensor);
  } else if constexpr (std::is_same_v<Table, Loadable::Address>) {
    io.id(4);
    io.field(6, table.memory);
    io.field(8, table.offset);
    io.field(10, table.size);
  } else if constexpr (std::is_same_v<Table, Loadable::Blob>) {
    std::uint64_t size = table.data.size();
    io.field(4, table.name);
    io.field(6, size);
    io.field(8, table.interface);
    io.field(10, table.kind);
    io.field(12, table.version);
    io.bytes(14, table.data, size);
  } else if constexpr (std::is_same_v<Table, Loadable::TensorDesc>) {
    io.field(4, table.name);
    io.id(6);
    io.field(8, table.memory);
    io.field(10, table.size);
    io.field(12, table.offset);
    io.field(14, table.data_format);
    io.field(16, table.data_type);
    io.field(18, table.data_category);
    io.field(20, table.pixel_format);
    io.field(24, table.n);
    io.field(26, table.c);
    io.field(28, table.h);
    io.field(30, table.w);
    io.constant(32, std::uint32_t{1});  // The stride of an element
    io.field(34, table.line_stride);
    io.field(36, table.surface_stride);
  } else {
    io.id(4);
    io.field(6, table.tasks);
  }
}

/// Reads one table, which is at `position` in its list.
struct TableReader {
  FlatReader& file;
  FlatReader::Table table;
  std::size_t position = 0;

  template <class T>
  void field(Slot slot, T& value) {
    value = file.number<T>(table, slot);
  }
  void field(Slot slot, std::string& text) { text = file.text(table, slot); }
  void field(Slot slot, std::vector<Id>& ids) { ids = file.numbers<Id>(table, slot); }
  void constant(Slot /*slot*/, auto /*value*/) {}
  void empty_list(Slot /*slot*/) {}

  void id(Slot slot) {
    const Id found = file.number<Id>(table, slot);
    require(found == position, "entry {} of a list has the id {}, but they must be equal", position,
            found);
  }

  void bytes(Slot slot, std::string& data, std::uint64_t size) {
    const ByteSpan all = file.elements<std::uint8_t>(table, slot);
    FlatReader::check(size <= all.size());
    data = as_text(all.first(size));
  }

  void contents(Slot of_names, Slot of_offsets, std::vector<Loadable::Memory::Content>& list) {
    const auto names = file.texts(table, of_names);
    const auto offsets = file.numbers<std::uint64_t>(table, of_offsets);
    FlatReader::check(names.size() == offsets.size());
    for (std::size_t i = 0; i < names.size(); ++i) list.push_back({names[i], offsets[i]});
  }

  void tables(Slot slot, auto& entries) {
    for (const FlatReader::Table item : file.tables(table, slot)) {
      TableReader reader = {file, item, entries.size()};
      visit_fields(entries.emplace_back(), reader);
    }
  }
};

/// Writes one table. FlatBuffers wants everything that a table points to written before the table
/// starts, so lists and strings are written at once, and the table's own fields wait for `write`.
class TableWriter {
 public:
  using Offset = flatbuffers::Offset<void>;

  TableWriter(flatbuffers::FlatBufferBuilder& file, std::size_t position)
      : file_(file), position_(position) {}

  Offset write(const auto& table) {
    visit_fields(table, *this);
    if (has_empty_list_) empty_list_ = file_.CreateVector(std::vector<Id>()).Union();
    const flatbuffers::uoffset_t start = file_.StartTable();
    for (const auto& add : pending_) add();
    return Offset(file_.EndTable(start));
  }

  template <class T>
  void field(Slot slot, const T& value) {
    if constexpr (std::is_enum_v<T>) {
      field(slot, static_cast<std::underlying_type_t<T>>(value));
    } else {
      pending_.emplace_back([this, slot, value] { file_.AddElement<T>(slot, value, 0); });
    }
  }
  void field(Slot slot, const Version& value) {
    pending_.emplace_back([this, slot, value] { file_.AddStruct(slot, &value); });
  }
  void field(Slot slot, Offset offset) {
    pending_.emplace_back([this, slot, offset] { file_.AddOffset(slot, offset); });
  }
  void field(Slot slot, const std::string& text) { field(slot, file_.CreateString(text).Union()); }
  template <class T>
  void field(Slot slot, const std::vector<T>& items) {
    field(slot, file_.CreateVector(items).Union());
  }
  void constant(Slot slot, auto value) { field(slot, value); }
  void id(Slot slot) { field(slot, static_cast<Id>(position_)); }

  void empty_list(Slot slot) {
    has_empty_list_ = true;
    pending_.emplace_back([this, slot] { file_.AddOffset(slot, empty_list_); });
  }

  void bytes(Slot slot, const std::string& data, std::uint64_t size) {
    field(slot,
          file_.CreateVector(reinterpret_cast<const std::uint8_t*>(data.data()), size).Union());
  }

  void contents(Slot of_names, Slot of_offsets,
                const std::vector<Loadable::Memory::Content>& list) {
    std::vector<Offset> names;
    std::vector<std::uint64_t> offsets;
    for (const auto& [blob, offset] : list) {
      names.push_back(file_.CreateString(blob).Union());
      offsets.push_back(offset);
    }
    field(of_names, names);
    field(of_offsets, offsets);
  }

  void tables(Slot slot, const auto& entries) {
    require(entries.size() <= 65536, "a loadable's list would have {} entries, but holds 65536",
            entries.size());
    std::vector<Offset> items(entries.size());
    for (std::size_t i = 0; i < items.size(); ++i)
      items[i] = TableWriter(file_, i).write(entries[i]);
    field(slot, items);
  }

 private:
  flatbuffers::FlatBufferBuilder& file_;
  std::size_t position_;
  std::vector<std::function<void()>> pending_;
  bool has_empty_list_ = false;
  Offset empty_list_;  // All of a table's empty lists share it
};

}  // namespace

std::string write(const Loadable& loadable) {
  std::size_t bytes = 0;
  for (const Loadable::Blob& blob : loadable.blobs) bytes += blob.data.size();
  require(bytes <= 2'000'000'000, "the loadable would take {} bytes, but its format holds 2 GB",
          bytes);
  flatbuffers::FlatBufferBuilder file;
  file.Finish(TableWriter(file, 0).write(loadable), identifier);
  return {reinterpret_cast<const char*>(file.GetBufferPointer()), file.GetSize()};
}

Loadable read(std::string_view bytes) {
  try {
    FlatReader file(std::as_bytes(std::span(bytes)));
    TableReader root = {file, file.root()};
    FlatReader::check(root.table->CheckField(version_slot));
    Loadable loadable;
    visit_fields(loadable, root);
    return loadable;
  } catch (const Error&) {
    // NVIDIA's older files have no identifier, so a missing one only chooses the message.
    require(bytes.size() >= 8 && bytes.substr(4, 4) == identifier,
            "it is not an NVDLA loadable, or it is cut off; compile it again");
    throw;
  }
}

}  // namespace skerry::nvdla

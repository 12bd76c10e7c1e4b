#pragma once

// Reads FlatBuffers tables by the slots of their fields, with no code generated from a schema.

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/base/error.h"
#include "core/platform/files/blob.h"

namespace skerry {

/// Verifies each field as it is read, and throws if it is damaged. The bytes must outlive the
/// reader.
class FlatReader {
 public:
  using Table = const flatbuffers::Table*;
  using Slot = flatbuffers::voffset_t;

  explicit FlatReader(ByteSpan bytes)
      : start_(aligned(bytes)),
        verifier_(start_, bytes.size()),
        budget_(most_reads * bytes.size()) {}
  FlatReader(const FlatReader&) = delete;
  FlatReader& operator=(const FlatReader&) = delete;

  static void check(bool intact) {
    require(intact, "it is damaged or cut off; copy or save it again");
  }

  Table root() {
    check(verifier_.VerifyOffset(0) != 0);
    return verified(flatbuffers::GetRoot<flatbuffers::Table>(start_));
  }

  /// A number or an inline struct. Some writers leave it unaligned.
  template <class T>
  T number(Table t, Slot slot, T value = {}) {
    const std::uint8_t* place = t->GetAddressOf(slot);
    if (place == nullptr) return value;
    check(verifier_.Verify(place - start_, sizeof(T)));
    std::memcpy(&value, place, sizeof(T));
    return value;
  }

  /// Null if it is absent.
  Table table(Table t, Slot slot) {
    const Table found = pointer<flatbuffers::Table>(t, slot);
    return found != nullptr ? verified(found) : nullptr;
  }

  std::string text(Table t, Slot slot) { return text(pointer<flatbuffers::String>(t, slot)); }

  /// The bytes of a vector of `T`, which may be unaligned.
  template <class T>
  ByteSpan elements(Table t, Slot slot) {
    const auto* found = pointer<flatbuffers::Vector<T>>(t, slot);
    check(verifier_.VerifyVector(found));
    if (found == nullptr) return {};
    return charge(std::as_bytes(std::span(found->Data(), found->size() * sizeof(T))));
  }

  template <class T>
  std::vector<T> numbers(Table t, Slot slot) {
    const ByteSpan bytes = elements<T>(t, slot);
    std::vector<T> result(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(result.data()));
    return result;
  }

  std::vector<Table> tables(Table t, Slot slot) {
    std::vector<Table> result = pointers<flatbuffers::Table>(t, slot);
    for (const Table item : result) verified(item);
    return result;
  }

  std::vector<std::string> texts(Table t, Slot slot) {
    std::vector<std::string> result;
    for (const auto* item : pointers<flatbuffers::String>(t, slot)) result.push_back(text(item));
    return result;
  }

  /// Charges the bytes to a budget of reads. Without one, tables that share their data could make a
  /// small file fill the memory.
  ByteSpan charge(ByteSpan bytes) {
    check(bytes.size() <= budget_);
    budget_ -= bytes.size();
    return bytes;
  }

  /// Adds to the budget, for data that lies in another file.
  void allow(std::size_t bytes) { budget_ += bytes; }

 private:
  /// How often each byte may be read, on average. Several tables may share one name.
  static constexpr std::size_t most_reads = 4;

  const std::uint8_t* aligned(ByteSpan bytes) {
    check(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE);
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % 8 != 0) {
      copy_.assign(bytes.begin(), bytes.end());
      bytes = copy_;
    }
    return reinterpret_cast<const std::uint8_t*>(bytes.data());
  }

  Table verified(Table t) {
    check(t->VerifyTableStart(verifier_) && verifier_.EndTable());
    return t;
  }

  template <class T>
  const T* pointer(Table t, Slot slot) {
    check(t->VerifyOffset(verifier_, slot));
    return t->GetPointer<const T*>(slot);
  }

  template <class T>
  std::vector<const T*> pointers(Table t, Slot slot) {
    const ByteSpan offsets = elements<flatbuffers::uoffset_t>(t, slot);
    std::vector<const T*> result;
    for (std::size_t i = 0; i < offsets.size(); i += sizeof(flatbuffers::uoffset_t)) {
      const auto* place = reinterpret_cast<const std::uint8_t*>(&offsets[i]);
      const flatbuffers::uoffset_t offset = verifier_.VerifyOffset(place - start_);
      check(offset != 0);
      result.push_back(reinterpret_cast<const T*>(place + offset));
    }
    return result;
  }

  std::string text(const flatbuffers::String* found) {
    check(verifier_.VerifyString(found));
    if (found == nullptr) return {};
    return std::string(as_text(charge(std::as_bytes(std::span(found->data(), found->size())))));
  }

  std::vector<std::byte> copy_;
  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
  std::size_t budget_;
};

}  // namespace skerry

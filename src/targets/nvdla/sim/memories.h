#pragma once

// A loadable's memories, and bounds-checked views of the places that descriptors name.

#include <cstring>

#include "targets/nvdla/descriptors.h"
#include "targets/nvdla/layout.h"
#include "targets/nvdla/loadable.h"

namespace skerry::nvdla::sim {

/// Throws unless `value` is within a limit of the hardware.
void require_within(std::string_view what, Index value, Index least, Index most);

/// A cube that is known to lie within its memory, or that streams between two engines.
struct CubeView {
  FeatureLayout layout;
  int memory = -1;
  Index offset = 0;

  bool is_streamed() const { return memory < 0; }
  Shape shape() const { return {1, layout.channels, layout.height, layout.width}; }
  bool operator==(const CubeView&) const = default;
};

/// Holds the constants, and tracks how much of each other memory is used. Only that much is
/// allocated, whatever size the file claims.
class Memories {
 public:
  Memories() = default;
  explicit Memories(const Loadable& file);

  int count() const { return static_cast<int>(entries_.size()); }
  bool is_constant(int memory) const { return entries_[memory].constant; }
  const std::int8_t* constants(int memory) const { return entries_[memory].image.data(); }

  /// The bytes to allocate for a memory, with some slack for the unused channels of an operand.
  Index room(int memory) const { return entries_[memory].used + slack; }

  /// Marks those bytes as used, and throws if the memory lacks them. `what` names them in the
  /// error.
  void claim(std::string_view what, int memory, Index offset, Index bytes);

  /// Claims a cube's bytes, and throws if its strides are invalid.
  CubeView view(std::string_view what, int memory, Index offset, const FeatureLayout& layout);

  /// Adds to the total memory of the simulation, and throws if that exceeds the limit on one
  /// tensor.
  void count_bytes(Index bytes);

 private:
  /// Room for eight channels of two 16-bit operands.
  static constexpr Index slack = 32;

  struct Entry {
    bool constant = false;
    Index size = 0;
    Index used = 0;
    std::vector<std::int8_t> image;
  };

  std::vector<Entry> entries_;
  Index total_ = 0;
};

/// The addresses of one task.
class Addresses {
 public:
  Addresses(const Loadable& file, const Loadable::Task& task, Memories& memories);

  Memories& memories() const { return memories_; }

  /// The memory at a position of the list.
  int memory(std::string_view what, int position) const { return at(what, position).memory; }

  CubeView view(std::string_view what, int position, Index offset,
                const FeatureLayout& layout) const;

  /// A cube of features, in memory or streamed.
  CubeView features(std::string_view what, const Cube& cube) const;

  /// A view with the given layout at a cube's address.
  CubeView stored(std::string_view what, const Cube& cube, const FeatureLayout& layout) const;

  /// Entry `index` of the list of descriptors at `position`.
  template <class Descriptor>
  Descriptor descriptor(std::string_view what, int position, Index index = 0,
                        Index slot = sizeof(Descriptor)) const {
    Descriptor result;
    std::memcpy(static_cast<void*>(&result),
                list(what, position, (index + 1) * slot) + index * slot, sizeof(Descriptor));
    return result;
  }

 private:
  const Loadable::Address& at(std::string_view what, int position) const;
  const std::int8_t* list(std::string_view what, int position, Index bytes) const;

  const Loadable& file_;
  const Loadable::Task& task_;
  Memories& memories_;
};

}  // namespace skerry::nvdla::sim

#pragma once

// The ops of one loadable, in an order in which they can run, before memory has its places.

#include <variant>

#include "targets/nvdla/descriptors.h"
#include "targets/nvdla/layout.h"

namespace skerry::nvdla::compiler {

/// A run of indices.
struct IndexRange {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
  bool meets(const IndexRange& other) const { return first < other.end() && other.first < end(); }
};

/// A cube within a buffer.
struct Feature {
  int buffer = -1;  ///< Negative if it is streamed between engines, or absent
  Index offset = 0;
  FeatureLayout layout;  ///< Its strides are in bytes
  Index item = 1;        ///< The bytes of an element. Only the SDP's operands have more than one

  bool is_stored() const { return buffer >= 0; }
  Index plane() const { return layout.height * layout.width; }
  Index extent() const { return layout.extent() + (item - 1) * atom * layout.width; }

  /// What an engine moves for it: whole atoms, but no gaps.
  Index traffic() const { return layout.surfaces() * plane() * atom * item; }

  /// `range` starts at a multiple of 8.
  Feature channels(IndexRange range) const;

  /// Throws if that is a single position of several surfaces that lie apart. The hardware takes
  /// such a cube for one run of bytes, whatever its strides.
  Feature part(IndexRange rows, IndexRange columns) const;
};

struct Buffer {
  enum class Role { scratch, constants, input, output };

  Role role = Role::scratch;
  FeatureLayout layout;  ///< Always packed

  /// The parts of a concatenation lie within its buffer.
  int parent = -1;
  Index offset = 0;
};

/// A convolution streams its sums to the next op, which is the SDP's.
struct EngineOp {
  std::variant<ConvOp, SdpOp, PdpOp, CpuOp> descriptor;
  Feature src = {}, dst = {};
  Feature x1 = {}, x2 = {};  ///< The SDP's operands
  IndexRange weights = {};   ///< Among the constants
  int layer = 0;             ///< That is charged with its cost

  template <class Descriptor>
  bool is() const {
    return std::holds_alternative<Descriptor>(descriptor);
  }
};

struct Schedule {
  static constexpr int constant_buffer = 0;

  struct Port {
    std::string name;
    int buffer;
  };

  /// A whole new buffer.
  Feature allocate(Index channels, Index height, Index width);

  /// Gives their offset among the constants.
  Index keep(std::string_view bytes, Index alignment);

  /// The same cube, within the buffer that has no parent.
  Feature resolved(Feature feature) const;

  void add(EngineOp op);

  std::vector<Buffer> buffers = {{.role = Buffer::Role::constants, .layout = {}}};
  std::string constants;
  std::vector<EngineOp> ops;
  std::vector<Port> inputs, outputs;
  int layer = 0;  ///< Of the ops that are added
};

}  // namespace skerry::nvdla::compiler

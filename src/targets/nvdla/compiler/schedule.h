#pragma once

// The ops of one loadable, in an order in which they can run, before buffers have addresses.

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

/// A cube of features within a buffer.
struct Feature {
  int buffer = -1;  ///< Negative if it is streamed between engines, or absent
  Index offset = 0;
  FeatureLayout layout;  ///< Its strides are in bytes
  Index item = 1;        ///< The bytes of an element. Only the SDP's operands have more than one

  bool is_stored() const { return buffer >= 0; }
  Index plane() const { return layout.height * layout.width; }
  Index extent() const { return layout.extent() + (item - 1) * atom * layout.width; }

  /// The bytes that an engine transfers for it: whole atoms, but not the gaps between lines.
  Index traffic() const { return layout.surfaces() * plane() * atom * item; }

  /// `range` starts at a multiple of 8.
  Feature channels(IndexRange range) const;

  /// Throws if the part is a single position of a larger cube with several surfaces. The hardware
  /// reads such a cube as one run of bytes, and ignores its strides.
  Feature part(IndexRange rows, IndexRange columns) const;
};

struct Buffer {
  enum class Role { scratch, constants, input, output };

  Role role = Role::scratch;
  FeatureLayout layout;  ///< Always packed

  /// A part of a concatenation lies inside its parent buffer, at `offset`.
  int parent = -1;
  Index offset = 0;
};

/// One op of an engine. A convolution streams its sums to the next op, which must be the SDP's.
struct EngineOp {
  std::variant<ConvOp, SdpOp, PdpOp, CpuOp> descriptor;
  Feature src = {}, dst = {};
  Feature x1 = {}, x2 = {};  ///< The SDP's operands
  IndexRange weights = {};   ///< A range of the schedule's constants
  int layer = 0;             ///< The layer that its cost is charged to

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

  /// Adds a buffer, and returns the cube that fills it.
  Feature allocate(Index channels, Index height, Index width);

  /// Appends bytes to the constants, and returns their offset.
  Index keep(std::string_view bytes, Index alignment);

  /// The same cube, relative to the outermost buffer that contains it.
  Feature resolved(Feature feature) const;

  void add(EngineOp op);

  std::vector<Buffer> buffers = {{.role = Buffer::Role::constants, .layout = {}}};
  std::string constants;
  std::vector<EngineOp> ops;
  std::vector<Port> inputs, outputs;
  int layer = 0;  ///< New ops are charged to this layer
};

}  // namespace skerry::nvdla::compiler

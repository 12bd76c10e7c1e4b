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
  Feature channels(IndexRange range) const {
    Feature slice = *this;
    slice.offset += layout.offset(range.first, 0, 0);
    slice.layout.channels = range.count;
    return slice;
  }

  /// Throws if the part is a single position of a larger cube with several surfaces. The hardware
  /// reads such a cube as one run of bytes, and ignores its strides.
  Feature part(IndexRange rows, IndexRange columns) const {
    Feature piece = *this;
    piece.offset += rows.first * layout.line_stride + columns.first * atom * item;
    piece.layout.height = rows.count;
    piece.layout.width = columns.count;
    if (piece.plane() == 1) {
      require(plane() == 1 || layout.surfaces() == 1,
              "it would work on a single position of a larger plane, which the hardware cannot "
              "address");
      piece.layout.line_stride = piece.layout.surface_stride = atom * item;
    }
    return piece;
  }
};

struct DlaBuffer {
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
  Feature allocate(const FeatureLayout& cube) {
    buffers.push_back({.layout = {cube.channels, cube.height, cube.width}});
    return {static_cast<int>(buffers.size()) - 1, 0, buffers.back().layout};
  }

  /// Appends bytes to the constants, and returns their offset.
  Index keep(std::string_view bytes, Index alignment) {
    const Index offset = round_up(std::ssize(constants), alignment);
    constants.resize(offset);
    constants += bytes;
    return offset;
  }

  /// The same cube, relative to the outermost buffer that contains it.
  Feature resolved(Feature feature) const {
    while (feature.is_stored() && buffers[feature.buffer].parent >= 0) {
      feature.offset += buffers[feature.buffer].offset;
      feature.buffer = buffers[feature.buffer].parent;
    }
    return feature;
  }

  void add(EngineOp op) {
    require(std::ssize(ops) < max_ops, "with it, the loadable would have over {} ops", max_ops);
    op.layer = layer;
    ops.push_back(op);
  }

  std::vector<DlaBuffer> buffers = {{.role = DlaBuffer::Role::constants, .layout = {}}};
  std::string constants;
  std::vector<EngineOp> ops;
  std::vector<Port> inputs, outputs;
  int layer = 0;  ///< New ops are charged to this layer
};

}  // namespace skerry::nvdla::compiler

#include "targets/nvdla/compiler/schedule.h"

namespace skerry::nvdla::compiler {

Feature Feature::channels(IndexRange range) const {
  Feature slice = *this;
  slice.offset += layout.offset(range.first, 0, 0);
  slice.layout.channels = range.count;
  return slice;
}

Feature Feature::part(IndexRange rows, IndexRange columns) const {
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

Feature Schedule::allocate(Index channels, Index height, Index width) {
  buffers.push_back({.layout = {channels, height, width}});
  return {static_cast<int>(buffers.size()) - 1, 0, buffers.back().layout};
}

Index Schedule::keep(std::string_view bytes, Index alignment) {
  const Index offset = round_up(std::ssize(constants), alignment);
  constants.resize(offset);
  constants += bytes;
  return offset;
}

Feature Schedule::resolved(Feature feature) const {
  while (feature.is_stored() && buffers[feature.buffer].parent >= 0) {
    feature.offset += buffers[feature.buffer].offset;
    feature.buffer = buffers[feature.buffer].parent;
  }
  return feature;
}

void Schedule::add(EngineOp op) {
  require(std::ssize(ops) < max_ops, "with it, the loadable would have over {} ops", max_ops);
  op.layer = layer;
  ops.push_back(op);
}

}  // namespace skerry::nvdla::compiler

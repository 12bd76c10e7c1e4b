#include "targets/nvdla/sim/op.h"

namespace skerry::nvdla::sim {
namespace {

template <class T>
T* at_least(Tensor& buffer, Index count) {
  if (buffer.size() < count) buffer = Tensor(dtype_of<T>, {count});
  return reinterpret_cast<T*>(buffer.bytes());
}

}  // namespace

RunState::RunState(const Memories& memories, ThreadPool& pool) : pool(pool), memories_(memories) {
  variables_.resize(memories.count());
  for (int i = 0; i < memories.count(); ++i) {
    if (!memories.is_constant(i)) variables_[i] = Tensor::zeros(DType::i8, {memories.room(i)});
  }
}

const std::int8_t* RunState::read(const CubeView& view) const {
  if (view.is_streamed()) return stream_.values<std::int8_t>().data();
  if (memories_.is_constant(view.memory)) return memories_.constants(view.memory) + view.offset;
  return variables_[view.memory].values<std::int8_t>().data() + view.offset;
}

std::int8_t* RunState::write(const CubeView& view) {
  if (view.is_streamed()) return at_least<std::int8_t>(stream_, view.layout.extent());
  return variables_[view.memory].values<std::int8_t>().data() + view.offset;
}

std::int32_t* RunState::new_sums(const FeatureLayout& layout) {
  return at_least<std::int32_t>(sums_, layout.extent());
}

std::byte* RunState::scratch(Index bytes) {
  return reinterpret_cast<std::byte*>(at_least<std::uint8_t>(scratch_, bytes));
}

Tensor RunState::dense(const CubeView& view) const {
  Tensor result(DType::i8, view.shape());
  unpack_features(view.layout, read(view), result.values<std::int8_t>().data());
  return result;
}

}  // namespace skerry::nvdla::sim

#include "targets/nvdla/sim/memories.h"

#include <map>

#include "core/base/text.h"
#include "core/platform/memory.h"

namespace skerry::nvdla::sim {
namespace {

using Memory = Loadable::Memory;

constexpr std::uint64_t address_space = std::uint64_t{1} << 32;

void check_kind(const Memory& memory, int id) {
  require(memory.domain == 0, "memory {} is SRAM, which nv_small lacks", id);
  require(memory.size <= address_space, "memory {} has {} bytes, but addresses have 32 bits", id,
          memory.size);
  constexpr std::array kinds = {Memory::scratch, Memory::constant, Memory::input, Memory::output};
  require(
      std::ranges::count(kinds, memory.flags) != 0,
      "memory {} has the flags {}, which mean neither scratch, constants, an input nor an output",
      id, memory.flags);
}

}  // namespace

void require_within(std::string_view what, Index value, Index least, Index most) {
  if (least == most) require(value == least, "{} is {}, but must be {}", what, value, least);
  require(value >= least && value <= most, "{} is {}, but must be {} to {}", what, value, least,
          most);
}

Memories::Memories(const Loadable& file) {
  std::map<std::string_view, std::string_view> blobs;
  for (const Loadable::Blob& blob : file.blobs) blobs[blob.name] = blob.data;
  for (const Memory& memory : file.memories) {
    const int id = count();
    check_kind(memory, id);
    Entry& entry = entries_.emplace_back(
        Entry{memory.flags == Memory::constant, static_cast<Index>(memory.size)});
    if (!entry.constant) continue;
    Index filled = 0;
    for (const auto& [name, offset] : memory.contents) {
      const auto blob = blobs.find(name);
      require(blob != blobs.end(), "memory {} holds the blob '{}', which the file lacks", id,
              printable(name));
      require(offset <= memory.size && blob->second.size() <= memory.size - offset,
              "the blob '{}' does not fit memory {}", printable(name), id);
      filled += std::ssize(blob->second);
      entry.used = std::max(entry.used, static_cast<Index>(offset + blob->second.size()));
    }
    count_bytes(std::max(filled, entry.used));
    entry.image.resize(room(id));
    for (const auto& [name, offset] : memory.contents)
      std::memcpy(&entry.image[offset], blobs[name].data(), blobs[name].size());
  }
}

void Memories::count_bytes(Index bytes) { check_tensor_size(total_ += bytes); }

void Memories::claim(std::string_view what, int memory, Index offset, Index bytes) {
  require(memory < count(), "{} lies in memory {}, but the file has {}", what, memory, count());
  Entry& entry = entries_[memory];
  const Index end = offset + bytes;
  const Index size = entry.constant ? entry.used : entry.size;
  require(end <= round_up(size, atom), "{} ends at byte {}, outside the {} {} of memory {}", what,
          end, size, entry.constant ? "filled bytes" : "bytes", memory);
  if (entry.constant || end <= entry.used) return;
  count_bytes(end - entry.used);
  entry.used = end;
}

CubeView Memories::view(std::string_view what, int memory, Index offset,
                        const FeatureLayout& layout) {
  const Index line = layout.line_stride;
  const Index surface = layout.surface_stride;
  require(offset % atom == 0 && line % atom == 0 && surface % atom == 0,
          "{} has the offset {} and the strides {} and {}, but each must be a multiple of {}", what,
          offset, line, surface, atom);
  require(line >= layout.width * atom, "{} has the line stride {}, but a line takes {} bytes", what,
          line, layout.width * atom);
  const Index taken = layout.offset(0, layout.height - 1, layout.width);
  require(layout.surfaces() == 1 || surface >= taken,
          "{} has the surface stride {}, but a surface takes {} bytes", what, surface, taken);
  claim(what, memory, offset, layout.extent());
  return {layout, memory, offset};
}

Addresses::Addresses(const Loadable& file, const Loadable::Task& task, Memories& memories)
    : file_(file), task_(task), memories_(memories) {
  require_within("its number of addresses", std::ssize(task.addresses), 1, max_addresses);
  for (const std::size_t id : task.addresses) {
    require(id < file.addresses.size(), "it uses address {}, but the file has {}", id,
            file.addresses.size());
    const Loadable::Address& address = file.addresses[id];
    require(address.memory < file.memories.size() &&
                address.offset <= file.memories[address.memory].size,
            "address {} lies outside every memory", id);
  }
}

const Loadable::Address& Addresses::at(std::string_view what, int position) const {
  require(position >= 0 && position < std::ssize(task_.addresses),
          "{} has the address {}, but the task has {}", what, position, task_.addresses.size());
  return file_.addresses[task_.addresses[position]];
}

CubeView Addresses::view(std::string_view what, int position, Index offset,
                         const FeatureLayout& layout) const {
  const Loadable::Address& address = at(what, position);
  return memories_.view(what, address.memory, static_cast<Index>(address.offset) + offset, layout);
}

CubeView Addresses::features(std::string_view what, const Cube& cube) const {
  require_within(format("{}'s width", what), cube.width, 1, max_dimension);
  require_within(format("{}'s height", what), cube.height, 1, max_dimension);
  require_within(format("{}'s number of channels", what), cube.channels, 1, max_dimension);
  if (cube.place == Place::streamed) return {{cube.channels, cube.height, cube.width}};
  const bool one_run = cube.width == 1 && cube.height == 1 && cube.channels > atom;
  require(!one_run || (cube.line_stride == atom && cube.surface_stride == atom),
          "{} is a single pixel, which the hardware moves in one run, so both strides must be {}",
          what, atom);
  return stored(what, cube,
                {cube.channels, cube.height, cube.width, cube.line_stride, cube.surface_stride});
}

CubeView Addresses::stored(std::string_view what, const Cube& cube,
                           const FeatureLayout& layout) const {
  require(cube.place == Place::dram, "{} must lie in DRAM, the only memory of nv_small", what);
  return view(what, cube.address, cube.offset, layout);
}

const std::int8_t* Addresses::list(std::string_view what, int position, Index bytes) const {
  const Loadable::Address& address = at(what, position);
  require(memories_.is_constant(address.memory), "{} lies in memory that no blob fills", what);
  require(address.offset == 0 || task_.interface != Interface::dla,
          "{} does not start its memory, but NVIDIA's Linux driver drops the offset", what);
  memories_.claim(what, address.memory, static_cast<Index>(address.offset), bytes);
  return memories_.constants(address.memory) + address.offset;
}

}  // namespace skerry::nvdla::sim

#pragma once

// The file that NVIDIA's runtime reads, as plain lists. An entry's id is its position in its list.

#include <string>
#include <string_view>
#include <vector>

#include "core/base/shape.h"

namespace skerry::nvdla {

struct Version {
  std::uint8_t major = 0;
  std::uint8_t minor = 0;
  std::uint8_t sub_minor = 0;

  auto operator<=>(const Version&) const = default;
};

inline constexpr Version loadable_version = {0, 7, 0};
inline constexpr Version firmware_version = {0, 12, 3};  ///< For the blobs of a DLA task
inline constexpr Version emulator_version = {0, 0, 1};   ///< For those of a CPU task

enum class Interface : std::uint32_t { none, dla, emulator };

struct Loadable {
  struct Task {
    Interface interface = Interface::dla;
    /// Ids of addresses. Descriptors refer to them by their index in this list. The first is the
    /// network's.
    std::vector<std::uint16_t> addresses;
  };

  struct Memory {
    /// The bits of `flags`, and their combinations in use.
    static constexpr std::uint16_t allocate = 1, fill = 2, input_bit = 4, output_bit = 8;
    static constexpr std::uint16_t scratch = allocate, constant = allocate | fill,
                                   input = allocate | input_bit, output = allocate | output_bit;

    struct Content {
      std::string blob;
      std::uint64_t offset = 0;
    };

    std::uint16_t flags = scratch;
    std::uint64_t size = 0;
    std::vector<Content> contents;
    std::uint16_t bind_id = 0;  ///< Inputs count from 0, and so do outputs
    std::uint16_t tensor = 0;   ///< Describes an input or an output
    std::uint32_t alignment = 4096;
    std::uint8_t domain = 0;  ///< 0 is DRAM, and 1 is SRAM
  };

  struct Address {
    std::uint16_t memory = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct Blob {
    /// A CPU task has no graph, and its buffers are its surfaces.
    enum class Kind : std::uint32_t { data, network, graph, ops, surfaces, tables };

    std::string name;  ///< A graph's name must contain `dep_graph`
    Interface interface = Interface::none;
    Kind kind = Kind::data;
    Version version;
    std::string data;
  };

  /// An input or an output. The defaults mean int8 features in atoms of 8 bytes.
  struct TensorDesc {
    std::string name;
    std::uint16_t memory = 0;
    std::uint64_t size = 0;
    std::uint64_t offset = 0;
    std::int32_t n = 1, c = 0, h = 0, w = 0;
    std::uint32_t line_stride = 0;
    std::uint32_t surface_stride = 0;
    std::uint8_t data_format = 3;
    std::uint8_t data_type = 4;
    std::uint8_t data_category = 2;
    std::uint8_t pixel_format = 37;
  };

  struct Submit {
    std::vector<std::uint16_t> tasks;
  };

  Version version = loadable_version;
  std::vector<Task> tasks;
  std::vector<Memory> memories;
  std::vector<Address> addresses;
  std::vector<Blob> blobs;
  std::vector<TensorDesc> tensors;
  std::vector<Submit> submits;  ///< They run in order
};

/// Returns the file's bytes, with no events and no relocations.
std::string write(const Loadable& loadable);

/// Throws `Error` unless the bytes are a complete file. It does not check that the lists make
/// sense. Events and relocations are dropped, since neither affects a run with the file's own
/// strides.
Loadable read(std::string_view bytes);

}  // namespace skerry::nvdla

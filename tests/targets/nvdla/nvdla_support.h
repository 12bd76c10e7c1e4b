#pragma once

// NVIDIA's sample loadables, and means to look inside one and change it.

#include <gmock/gmock.h>
#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "core/platform/files/blob.h"
#include "targets/nvdla/descriptors.h"
#include "targets/nvdla/simulator.h"

namespace skerry::nvdla {

inline std::filesystem::path sample_folder() {
  const char* data = std::getenv("SKERRY_TEST_DATA");
  return std::filesystem::path(data != nullptr ? data : "../shared/data") / "nvdla";
}

/// Skips its tests where the samples are absent.
class WithSamples : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(sample_folder()))
      GTEST_SKIP() << sample_folder()
                   << " is absent; set SKERRY_TEST_DATA to the folder of test data";
  }
};

inline std::string sample(const std::filesystem::path& name) {
  return std::string(as_text(Blob::map(sample_folder() / name).bytes()));
}

inline std::uint32_t crc_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// A loadable whose descriptors can be changed where they lie.
struct Opened : Loadable {
  std::string& blob(Blob::Kind kind, Interface interface = Interface::dla) {
    return std::ranges::find_if(
               blobs, [&](const Blob& b) { return b.kind == kind && b.interface == interface; })
        ->data;
  }

  template <class T>
  T& at(Blob::Kind kind, std::size_t offset, Interface interface = Interface::dla) {
    return *reinterpret_cast<T*>(&blob(kind, interface).at(offset));
  }

  DlaNetwork& network() { return at<DlaNetwork>(Blob::Kind::network, 0); }
  GraphEntry& entry(int i) { return at<GraphEntry>(Blob::Kind::graph, i * graph_slot); }
  Link& link(int i, DlaEngine to) { return entry(i).consumers[index_of(to)]; }
  ConvOp& conv(int i) { return at<ConvOp>(Blob::Kind::ops, i * op_slot); }
  SdpOp& sdp(int i) { return at<SdpOp>(Blob::Kind::ops, i * op_slot); }
  PdpOp& pdp(int i) { return at<PdpOp>(Blob::Kind::ops, i * op_slot); }
  ConvSurface& conv_cubes(int i) { return at<ConvSurface>(Blob::Kind::surfaces, i * surface_slot); }
  SdpSurface& sdp_cubes(int i) { return at<SdpSurface>(Blob::Kind::surfaces, i * surface_slot); }
  PdpSurface& pdp_cubes(int i) { return at<PdpSurface>(Blob::Kind::surfaces, i * surface_slot); }
  CpuOp& cpu_op() { return at<CpuOp>(Blob::Kind::ops, 0, Interface::emulator); }
  CpuBuffers& cpu_buffers() { return at<CpuBuffers>(Blob::Kind::surfaces, 0, Interface::emulator); }
};

inline Opened open_sample(const std::string& name) { return {read(sample(name + "/model.nvdla"))}; }

/// Why the simulator refuses it, or "accepted".
inline std::string verdict(std::string_view bytes) {
  try {
    const Simulator simulator(bytes);
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace skerry::nvdla

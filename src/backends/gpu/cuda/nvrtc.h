#pragma once

#include "backends/gpu/driver/driver.h"
#include "core/platform/loader/shared_library.h"

namespace skerry::gpu::cuda {

/// What every GPU of an architecture has. `sm` is 90 for sm_90.
DeviceInfo architecture_info(int sm);

/// The machine's own compiler for CUDA, set to one architecture. Several threads may use it at
/// once.
class Nvrtc {
 public:
  /// The newest that knows `sm`, and whose major version is at most `newest_major`: a driver cannot
  /// load the code of a later one. Throws, with the way out, if there is none.
  static Nvrtc find(int sm, int newest_major);

  struct Compiled {
    bool spills() const { return log.find(" 0 bytes spill stores") == log.npos; }

    std::string cubin;
    std::string log;  ///< Tells the kernel's registers, stack frame and spills
  };

  /// Throws with the compiler's messages.
  Compiled compile(const std::string& source) const;

  std::string fingerprint;

 private:
  using Unit = struct OpaqueUnit*;

  Nvrtc(const SharedLibrary& library, int sm);
  Compiled compile(const std::string& source, bool needs_registers) const;

  int sm_;
  int (*create_)(Unit*, const char*, const char*, int, const char* const*, const char* const*);
  int (*destroy_)(Unit*);
  int (*compile_)(Unit, int, const char* const*);
  int (*log_size_)(Unit, std::size_t*);
  int (*log_)(Unit, char*);
  int (*cubin_size_)(Unit, std::size_t*);
  int (*cubin_)(Unit, char*);
};

}  // namespace skerry::gpu::cuda

#pragma once

// The little that the GPU back end needs of Vulkan or CUDA: memory with addresses, a compiler, and
// lists of kernel launches that are recorded once and run many times. Copies are kernels too.

#include <functional>
#include <memory>
#include <optional>

#include "core/base/shape.h"

namespace skerry::gpu {

/// What a kernel uses to reach memory.
using Address = std::uint64_t;

enum class Api { vulkan, cuda };

/// The product that a subgroup's matrix unit computes at once: `rows` by `depth`, times `depth` by
/// `columns`, summed in float32.
struct MatrixTile {
  int rows;
  int columns;
  int depth;
};

struct DeviceInfo {
  Api api;
  std::string name;

  /// Changes with the device, its driver and its compiler, and with all else that changes a
  /// compiled kernel. The caches on disk go by it.
  std::string identity;

  enum class Kind { discrete, integrated, software };
  Kind kind = Kind::discrete;

  Index memory_bytes = 0;
  int compute_units = 1;     ///< NVIDIA's multiprocessors. An estimate if the driver does not tell
  int max_threads = 256;     ///< Of a block; at least 256
  Index shared_bytes = 0;    ///< That a block may declare
  int argument_bytes = 128;  ///< That a launch may pass

  /// A subgroup has at least this many threads, and exactly this many if there are matrix tiles.
  int subgroup = 1;

  std::optional<MatrixTile> fp16_tile;
  std::optional<MatrixTile> tf32_tile;

  /// Lines of `#define` for kernels/language, which say what else the device or its compiler has.
  std::string features;
};

/// One allocation of the driver's. Its address is a multiple of 256.
struct Memory {
  /// `host` memory is mapped and coherent, and quick for the CPU to read and write.
  enum class Place { device, host };

  virtual ~Memory() = default;

  Address address = 0;
  std::byte* mapped = nullptr;  ///< Null for `Place::device`
};

/// A kernel that is ready to launch.
struct Program {
  virtual ~Program() = default;
};

struct Dispatch {
  const Program* program;
  int threads;   ///< Of a block
  int blocks_x;  ///< Each from 1 to 65,535
  int blocks_y;

  /// Vulkan's push constants, or the one parameter of CUDA's kernel. A multiple of 8 bytes.
  std::vector<std::uint64_t> arguments;

  /// The earlier dispatches that must end first. Others may run beside it.
  std::vector<int> after;
};

/// Recorded dispatches. One thread at a time may use them.
class Commands {
 public:
  virtual ~Commands() = default;

  /// Runs them all with one submission, and waits. They see all that the host and earlier runs
  /// wrote, and the host then sees all that they wrote.
  virtual void run() = 0;

  /// Runs them one after the other, and gives the seconds of each by the device's own clock.
  virtual std::vector<double> time() = 0;
};

/// An open device. Several threads may call it at once, and it outlives all that it makes. A call
/// that fails throws an `Error` that names the cause and the way out.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Memory> allocate(Index bytes, Memory::Place place) = 0;

  /// From source, which starts with the API's file of kernels/language, to what `load` takes.
  virtual std::string compile(const std::string& source) = 0;
  virtual std::unique_ptr<Program> load(std::string_view binary) = 0;

  /// There is at least one dispatch.
  virtual std::unique_ptr<Commands> record(std::vector<Dispatch> dispatches) = 0;
};

/// A device that a driver has found, or the lack of one.
struct Candidate {
  DeviceInfo info;        ///< Has only `api` if there is no device
  std::string objection;  ///< Why it cannot be used, with the way out; empty if it can
  std::function<std::unique_ptr<Driver>()> open;

  /// For NVIDIA's GPUs only: 16 bytes, which are the same under both drivers.
  std::string nvidia_uuid;
};

// Each gives at least one candidate, the best first, and never throws.
std::vector<Candidate> vulkan_candidates();
std::vector<Candidate> cuda_candidates();

inline std::string_view name_of(Api api) { return api == Api::vulkan ? "vulkan" : "cuda"; }

}  // namespace skerry::gpu

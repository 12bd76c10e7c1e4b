#pragma once

#include "core/backend/backend.h"
#include "core/runtime/chains/chain.h"
#include "core/runtime/compiled_graph.h"
#include "core/runtime/memory_plan.h"

namespace skerry {

/// Part of the key of a cached plan: a tensor's type and shape, and its elements if the plan
/// depends on them.
struct TensorKey {
  explicit TensorKey(const Tensor& tensor) : dtype(tensor.dtype()), shape(tensor.shape()) {}

  bool matches(const Tensor& tensor) const;

  DType dtype;
  Shape shape;
  Tensor elements;
};

/// The kernels and memory for one segment of a graph, at one set of shapes. A segment is a run of
/// nodes on one back end. It also ends where the next shape depends on data that it computes.
struct Plan {
  static constexpr int arena_buffer = 1;  ///< Buffer 0 is null, for operands that are left out
  static constexpr int staging_buffer = 2;
  static constexpr int table_buffer = 3;  ///< For all values that the planner gives the device

  /// A value from before the segment.
  struct Import {
    ValueId id;
    TensorKey key;
    int buffer;
  };

  /// A value that is read after the segment.
  struct Export {
    ValueId id;
    DType dtype;
    Shape shape;
    int buffer = 0;
    ValueId state = no_value;  ///< If set, the value is written straight into that state
    Tensor known;              ///< If set, the value was computed while planning
  };

  /// A value of the host that passes through staging memory, on its way to or from the device.
  struct Staged {
    ValueId id;
    Index offset;
  };

  struct Step {
    Kernel kernel;
    int node = -1;           ///< Negative for a copy that the planner added
    int first_location = 0;  ///< Of the inputs, then the outputs, then the scratch memory
    int inputs = 0;
    int outputs = 0;
    Needs needs;
    Index bytes = 0;
    Shape output_shape;

    /// If set, it runs this step and the next ones that are links, in this step's scratch memory.
    /// Any other steps among those read nothing of theirs, and run first.
    std::shared_ptr<const Chain> chain;
    bool is_link = false;
  };

  /// Memory that one or more values lie in. While a plan is made, the `buffer` of a location is the
  /// index of a region.
  struct Region {
    int buffer = arena_buffer;
    Block block;
  };

  /// Whether the plan holds for these values, which are indexed by their ids.
  bool fits(std::span<const Tensor* const> values) const;

  /// `handles` has one for each of `buffers`.
  Frame frame_of(const Step& step, const Backend& backend, const Handle* handles) const {
    const auto all = std::span(locations).subspan(step.first_location);
    return {backend, handles, all.first(step.inputs), all.subspan(step.inputs, step.outputs),
            all[step.inputs + step.outputs]};
  }

  int begin = 0;
  int end = 0;                      ///< `begin`, if that node cannot be planned for these values
  const Backend* device = nullptr;  ///< Null if the steps run on the host
  std::vector<Import> imports;
  std::vector<Export> exports;
  std::vector<Step> steps;
  std::vector<Location> locations;
  std::vector<Handle> buffers;  ///< Set for constants; a run sets the others
  Tensors constants;            ///< Keeps alive those that were computed or uploaded while planning
  Index arena_bytes = 0;

  // Only a device's plan has these.
  std::vector<Staged> uploads;
  std::vector<Staged> downloads;
  Index staging_bytes = 0;
  std::vector<int> copied_updates;  ///< The updates of state that its last steps make
};

/// A plan for an outline is never run. It uploads nothing, and a value may lack its elements.
enum class Purpose { run, outline };

/// Plans from node `begin` on, as far as shapes are known. `values` has those computed so far.
/// Chains are made for that many `threads`, and with 0 not at all.
Plan make_plan(const CompiledGraph& code, int begin, std::span<const Tensor* const> values,
               const Backend& host, Purpose purpose, int threads);

}  // namespace skerry

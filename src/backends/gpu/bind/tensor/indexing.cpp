// Kernels that gather and scatter by a tensor of indices.
//
// A scatter must apply the updates of one target in their order, and without atomics. So it first
// sorts its items by their targets, and then gives each target to one thread.

#include "core/ops/tensor/indexing.h"

#include "backends/gpu/bind/binders.h"
#include "backends/gpu/bind/expression/offsets.h"
#include "backends/gpu/bind/tensor/lanes.h"
#include "backends/gpu/bind/tensor/strided_copy.h"

namespace skerry::gpu {
namespace {

using Merge = ops::Scatter::Merge;

/// Gives the kernel `run_of(item)`, by the indices of input 1.
void find_runs(Launch& launch, const Binding& io, const ops::Indexed::Runs& runs) {
  Offsets(runs.items, runs.strides).print(launch, "own_offset");
  std::string each;
  for (std::size_t k = 0; k < runs.tuple.size(); ++k) {
    const auto [size, stride] = runs.tuple[k];
    launch.size(format("SIZE_{}", k), size).size(format("STRIDE_{}", k), stride);
    each += format("SELECTED({}) ", k);
  }
  launch.read("indices", io.in(1))
      .define("TUPLE", std::ssize(runs.tuple))
      .define("EACH_SELECTED", each)
      .code("#include \"indexed.glsl\"")
      .on_fault([tuple = runs.tuple](Index reported) {
        const TaggedFault fault(reported);
        const bool is_tagged = fault.tag > 0 && fault.tag < std::ssize(tuple);
        checked_position(is_tagged ? fault.value : reported,
                         tuple[is_tagged ? fault.tag : 0].first);
      });
}

Kernel bind(const ops::IndexedGather& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("gather");
  const ops::Indexed::Runs runs = op.runs(io);
  Launch launch = pick_launch("indexed_gather.glsl", bits(io.out()), runs.length);
  find_runs(launch, io, runs);
  return io.kernel(launch.read("x", bits(io.in(0))).size("RUN", runs.length));
}

/// Adds the launches that sort `count` items, and gives their keys. `describe` must give the first
/// of them `run_of(item)`.
Operand sort_by_target(Binding& io, Index count, FunctionRef<void(Launch&)> describe,
                       Launches& launches) {
  constexpr Index ways = 8;
  Index sorted = count <= 128 ? 128 : 1024;
  Operand keys = io.temporary(DType::u64, count);
  describe(launches.emplace_back("sort_targets.glsl", sorted == 128 ? 64 : 256)
               .write("keys", keys)
               .define("SORTED", sorted)
               .size("COUNT", count)
               .blocks(divide_up(count, sorted)));
  Operand lists = io.temporary(DType::u64, count > sorted ? count : 0);
  for (; sorted < count; sorted *= ways) {
    std::swap(keys, lists);
    launches.emplace_back("merge_targets.glsl", 128)
        .read("lists", lists)
        .write("keys", keys)
        .define("WAYS", ways)
        .argument("SORTED", sorted)
        .items(count);
  }
  return keys;
}

/// Adds the launches that merge `updates`, a run for each of the sorted `keys`, into output 0.
void apply_updates(Binding& io, Merge merge, const Operand& keys, Operand updates,
                   Launches& launches) {
  constexpr Index chunk = 64;
  Operand y = io.out();
  if (merge == Merge::none) std::tie(y, updates) = std::pair(bits(y), bits(updates));
  const Index run = updates.size / keys.size;
  Launch launch("scatter.glsl");
  const Index per_run = run / use_lanes(launch, y.dtype, run, "updates_type");
  launch.read("keys", keys)
      .read("updates", updates)
      .define("MERGE", static_cast<Index>(merge))
      .define("MERGE_NONE", static_cast<Index>(Merge::none))
      .define("MERGE_MUL", static_cast<Index>(Merge::mul))
      .define("MERGE_MAX", static_cast<Index>(Merge::max))
      .define("MERGE_MIN", static_cast<Index>(Merge::min))
      .define("MERGE_MEAN", static_cast<Index>(Merge::mean))
      .define("CHUNK", chunk)
      .size("COUNT", keys.size)
      .size("RUN", run);
  if (merge != Merge::none) {
    const Operand chunks = io.temporary(y.dtype, keys.size / chunk * run);
    launches.push_back(Launch(launch)
                           .define("FOLDS", 1)
                           .write("chunks", chunks)
                           .items(keys.size / chunk * per_run));
    launch.define("FOLDS", 0).read("chunks", chunks);
  }
  launches.push_back(launch.update("y", y).items(keys.size * per_run));
}

std::string scatter_objection(const ops::Scatter& op, const ops::Operands& io) {
  const bool is_exact =
      op.merge == Merge::none || (op.merge != Merge::mean && !is_float(io.dtype(0)));
  return is_exact ? "" : float32_objection(io);
}

Kernel bind(const ops::Scatter& op, Binding& io) {
  if (io.out_size() == 0) return {};
  io.describe("sorted scatter");
  Launches launches = {copy_for_update(io)};
  if (io.size(2) > 0) {
    const ops::Indexed::Runs runs = op.runs(io);
    const auto describe = [&](Launch& launch) { find_runs(launch, io, runs); };
    const Operand keys = sort_by_target(io, element_count(runs.items), describe, launches);
    apply_updates(io, op.merge_for(io.dtype(0)), keys, io.in(2), launches);
  }
  return io.kernel(std::move(launches));
}

Kernel bind(const ops::MaxUnpool& /*op*/, Binding& io) {
  const Index size = io.out_size();
  if (size == 0) return {};
  io.describe("sorted scatter");
  Launches launches = {fill(io.out())};
  if (io.size(0) > 0) {
    const auto describe = [&](Launch& launch) {
      launch.read("indices", io.in(1))
          .size("SIZE", size)
          .code("#include \"unpool_targets.glsl\"")
          .on_fault([size](Index index) { ops::MaxUnpool::check_index(index, size); });
    };
    const Operand keys = sort_by_target(io, io.size(0), describe, launches);
    apply_updates(io, Merge::none, keys, io.in(0), launches);
  }
  return io.kernel(std::move(launches));
}

}  // namespace

Binders indexing_binders() {
  return {binder<ops::IndexedGather, bind, takes_any>(),
          binder<ops::Scatter, bind, scatter_objection>(),
          binder<ops::MaxUnpool, bind, takes_any>()};
}

}  // namespace skerry::gpu

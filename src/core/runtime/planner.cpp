// Makes a plan, so that a run has no decisions left: it only calls kernels on fixed offsets.
//
// The planner walks the nodes with concrete shapes. It evaluates shape arithmetic, has the back end
// bind each kernel, and notes when each block of memory is first written and last read. Then
// `plan_memory` places the blocks in one arena.
//
// The trap is memory that is shared: views, outputs that overwrite an input, inputs of a Concat
// that are written in place, and state that is updated in place. Each is done only if no later
// step reads what it would destroy.
//
// A device's plan also holds the copies to and from staging memory and those into state, so that
// all of it is one submission.

#include "core/runtime/plan.h"

#include <algorithm>
#include <cstring>

#include "core/backend/compute.h"
#include "core/backend/transfer.h"
#include "core/ops/inference.h"
#include "core/platform/memory.h"
#include "core/runtime/chains/find_chains.h"

namespace skerry {
namespace {

/// Values up to this size are computed while planning, if all their inputs are known by then.
constexpr Index most_precomputed_bytes = 1024;

/// Imports up to this size can be part of a plan's key.
constexpr std::size_t most_keyed_bytes = std::size_t{1} << 20;

class Planner final : private ops::Facts {
 public:
  Planner(const CompiledGraph& code, std::span<const Tensor* const> values, const Backend& host,
          Purpose purpose)
      : code_(code),
        graph_(*code.graph),
        values_(values),
        host_(host),
        purpose_(purpose),
        slots_(values.size()) {
    plan_.buffers.resize(Plan::table_buffer + 1);
  }

  Plan build(int begin, int threads) {
    plan_.begin = plan_.end = begin;
    plan_.steps.reserve(code_.size() - begin);
    while (plan_.end < code_.size() && code_.instructions[plan_.end].is_plannable) {
      const CompiledGraph::Instruction& instruction = code_.instructions[plan_.end];
      try {
        if (!add(instruction)) break;
      } catch (const Error& error) {
        ops::fail_at(instruction.node, [&](ValueId id) { return type(id); }, error);
      }
      ++plan_.end;
    }
    export_values();
    if (plan_.device != nullptr) copy_updates();
    if (threads > 0 && graph_.updates.empty()) find_chains(plan_, regions_, threads);
    place_regions();
    if (!table_.empty() && purpose_ == Purpose::run) {
      const Tensor table = Tensor::view(DType::u8, {std::ssize(table_)}, table_.data());
      plan_.constants.push_back(copy_to(plan_.device, table, nullptr));
      plan_.buffers[Plan::table_buffer] = handle_of(plan_.constants.back(), plan_.device);
    }
    return std::move(plan_);
  }

 private:
  using Region = Plan::Region;

  struct Slot {
    Type type;
    Tensor known;
    int import = -1;
    int step = -1;  // The step that writes it as its first output
    Location location{.buffer = -1};
  };

  bool is_constant(ValueId id) const { return graph_.values[id].role == Role::constant; }

  const Type& type(ValueId id) override {
    if (is_constant(id)) return graph_.values[id].type;
    Slot& slot = slots_[id];
    if (slot.import < 0 && values_[id] != nullptr) {
      slot.type = type_of(*values_[id]);
      slot.import = static_cast<int>(plan_.imports.size());
      plan_.imports.push_back({id, TensorKey(*values_[id]), add_buffer(nullptr)});
    }
    return slot.type;
  }

  const Type& type_at_load(ValueId id) override { return graph_.values[id].type; }

  const Tensor* value(ValueId id) override {
    if (const Tensor* tensor = known(id)) return tensor;
    if (is_constant(id))
      return &(slots_[id].known = copy_to(nullptr, graph_.values[id].data, code_.homes[id]));
    type(id);
    if (slots_[id].import < 0 || code_.homes[id] != nullptr) return nullptr;
    if (values_[id]->bytes() == nullptr && values_[id]->size() > 0) return nullptr;
    require(values_[id]->byte_size() <= most_keyed_bytes,
            "an input that sets a shape is too large");
    Tensor& elements = plan_.imports[slots_[id].import].key.elements;
    if (!elements.has_value()) elements = values_[id]->clone();
    return values_[id];
  }

  const Tensor* known(ValueId id) const {
    if (is_constant(id) && code_.homes[id] == nullptr) return &graph_.values[id].data;
    return slots_[id].known.has_value() ? &slots_[id].known : nullptr;
  }

  const Backend& backend() const { return plan_.device != nullptr ? *plan_.device : host_; }

  /// False if the segment must end before the node: it is on another back end, its shapes depend
  /// on the steps so far, or it must be rewritten first.
  bool add(const CompiledGraph::Instruction& instruction) {
    const auto& [node, definition, op, is_plannable] = instruction;
    const bool is_first = plan_.end == plan_.begin;
    const ops::Operands operands(node, *this);
    for (int i = 0; i < operands.inputs(); ++i) {
      require(!operands.has(i) || operands.type(i).dims.has_value(),
              "input {} should be a tensor, but is a sequence or an empty optional", i);
    }
    if (ops::needs_widening(definition, operands)) return false;

    std::vector<Type> types = ops::infer_outputs(*op, node, *this);
    if (!std::ranges::all_of(types, &Type::concrete)) {
      // A device's node may need elements that only the device has. It then runs on the host.
      require(!is_first || node.backend != nullptr || purpose_ == Purpose::outline,
              "it has {} outputs, which is more than it can give", types.size());
      return false;
    }
    try {
      if (ops::as<Transfer>(node) != nullptr) {
        if (!enter(node.backend != nullptr ? node.backend : code_.homes[node.inputs[0]]))
          return false;
        transfer(node);
      } else if (node.backend != nullptr || !precompute(instruction, types)) {
        if (!has_operands(node) || !enter(node.backend)) return false;
        Needs needs;
        Binding io(node, *this, types, needs);
        bind(io, backend().bind(*op, io), types);
      }
    } catch (const NotYetKnown&) {
      return false;
    }
    for (std::size_t i = 0; i < types.size(); ++i)
      slots_[node.outputs[i]].type = std::move(types[i]);
    return true;
  }

  /// Makes the plan one for `device`, unless it already has work on the other back end.
  bool enter(const Backend* device) {
    if (!regions_.empty() && device != plan_.device) return false;
    plan_.device = device;
    return true;
  }

  /// A device's node reads the host's values only through the plan's table.
  bool has_operands(const Node& node) {
    return node.backend == nullptr || std::ranges::all_of(node.inputs, [&](ValueId id) {
             return id == no_value || code_.homes[id] != nullptr || value(id) != nullptr;
           });
  }

  void transfer(const Node& node) {
    const ValueId from = node.inputs[0];
    const ValueId to = node.output();
    const bool uploads = node.backend != nullptr;
    if (uploads && (is_constant(from) || known(from) != nullptr)) {
      slots_[to].location = locate(from);
      return;
    }
    const Index size = size_in_bytes(from);
    Location staging = add_region(size);
    regions_.back().buffer = Plan::staging_buffer;
    staging.offset = plan_.staging_bytes;
    plan_.staging_bytes += round_up(size, memory_alignment);
    if (uploads) {
      plan_.uploads.push_back({from, staging.offset});
      add_copy(from, staging, slots_[to].location = add_region(size));
    } else {
      plan_.downloads.push_back({to, staging.offset});
      add_copy(from, locate(from), staging);
    }
    plan_.steps.back().node = plan_.end;
  }

  /// Evaluates shape arithmetic now, so that it costs nothing in a run.
  bool precompute(const CompiledGraph::Instruction& instruction, std::span<Type> types) {
    const Node& node = instruction.node;
    if (std::optional<Tensor> tracked =
            types.size() == 1 ? ops::tracked_value(types[0]) : std::nullopt) {
      slots_[node.output()].known = std::move(*tracked);
      return true;
    }
    // As a step, such a node would cut a device's segment in two, or one of a decoder's, whose
    // sizes come from earlier segments. So it is worth a larger key.
    const Value& result = graph_.values[node.output()];
    const bool from_sizes = result.from_sizes || (code_.has_caches && result.type.elements);
    const auto is_small = [&](const Type& type) {
      return ops::byte_size(type) <=
             (from_sizes ? Index{most_keyed_bytes} : most_precomputed_bytes);
    };
    if (instruction.definition.is(ops::random)) return false;
    std::vector<const Tensor*> inputs;
    for (const ValueId id : node.inputs) {
      inputs.push_back(id == no_value                     ? nullptr
                       : from_sizes && is_small(type(id)) ? value(id)
                                                          : known(id));
      if (id != no_value && inputs.back() == nullptr) return false;
    }
    if (!std::ranges::all_of(types, is_small)) return false;
    Tensors results = compute(host_, *instruction.op, node, *this, types, inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      types[i] = ops::tracked_type_of(results[i]);
      slots_[node.outputs[i]].known = std::move(results[i]);
    }
    return true;
  }

  void bind(const Binding& io, Kernel kernel, std::span<const Type> types) {
    const Node& node = io.node();
    const Needs& needs = io.needs();
    if (needs.view_offset >= 0) {
      const Location source = locate(node.inputs[0]);
      slots_[node.output()].location = {source.buffer, source.offset + needs.view_offset};
      return;
    }
    Plan::Step step{std::move(kernel),
                    plan_.end,
                    static_cast<int>(plan_.locations.size()),
                    io.inputs(),
                    io.outputs(),
                    needs,
                    0,
                    io.out_shape()};
    for (const ValueId id : node.inputs) {
      plan_.locations.push_back(id == no_value ? Location{-1} : read(id));
      if (id != no_value) step.bytes += size_in_bytes(id);
    }
    Index written = 0;
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Index size = ops::byte_size(types[i]);
      const int donor = find_donor(io, static_cast<int>(i), size);
      plan_.locations.push_back(slots_[node.outputs[i]].location = add_region(size, donor));
      written += size;
    }
    const bool has_scratch = needs.scratch_bytes > 0 && written > 0;
    plan_.locations.push_back(has_scratch ? add_region(needs.scratch_bytes) : Location{-1});
    step.bytes += written;
    if (written == 0) step.kernel = [](const Frame&) {};
    if (needs.joins_rows) write_parts_in_place(io, step);
    slots_[node.output()].step = next_step();
    plan_.steps.push_back(std::move(step));
  }

  /// Has the steps that compute a Concat's inputs write them into its output, where they can.
  void write_parts_in_place(const Binding& io, const Plan::Step& join) {
    const int whole = slots_[io.node().output()].location.buffer;
    const Index width = io.out_shape().back();
    Index column = 0;
    for (int i = 0; i < io.inputs(); column += io.dims(i++).back().value()) {
      const ValueId id = io.node().inputs[i];
      if (slots_[id].step < 0 || code_.uses[id] != 1) continue;
      const Plan::Step& producer = plan_.steps[slots_[id].step];
      if (!producer.needs.takes_row_stride) continue;
      regions_[slots_[id].location.buffer].block = {};
      regions_[whole].block.first = std::min(regions_[whole].block.first, slots_[id].step);
      plan_.locations[producer.first_location + producer.inputs] =
          plan_.locations[join.first_location + i] = {
              whole, column * static_cast<Index>(size_of(io.dtype(i))), width};
    }
  }

  /// The region of an input that `output` may overwrite, if nothing reads it later; or -1. The
  /// state that the output updates comes first, since that saves a copy.
  int find_donor(const Binding& io, int output, Index size) {
    const auto allows = [&](int i) {
      return (output == 0 && i < 32 && (io.needs().overwritable >> i & 1) != 0) ||
             std::ranges::count(io.needs().overwrites, std::pair(i, output)) > 0;
    };
    int donor = -1;
    for (int i = 0; i < io.inputs(); ++i) {
      if (!io.has(i) || !allows(i)) continue;
      const ValueId id = io.node().inputs[i];
      const int region = locate(id).buffer;
      bool whole = regions_[region].block.size == size;
      for (int j = 0; j < io.inputs() && whole; ++j) {
        const ValueId other = io.node().inputs[j];
        whole = !io.has(j) || locate(other).buffer != region ||
                (allows(j) && size_in_bytes(other) == size);
      }
      const auto is_updated = [&](Update u) {
        return u.state == id && u.value == io.node().output(output);
      };
      if (whole && graph_.values[id].role == Role::state &&
          std::ranges::any_of(graph_.updates, is_updated))
        return region;
      const bool dies =
          regions_[region].buffer == Plan::arena_buffer && code_.last_use[id] == plan_.end;
      if (whole && dies && donor < 0) donor = region;
    }
    return donor;
  }

  Index size_in_bytes(ValueId id) {
    return product(*type(id).dims).value() * static_cast<Index>(size_of(type(id).dtype));
  }

  int next_step() const { return static_cast<int>(plan_.steps.size()); }

  int add_buffer(Handle handle) {
    plan_.buffers.push_back(handle);
    return static_cast<int>(plan_.buffers.size() - 1);
  }

  Location add_region(Index size, int donor = -1) {
    regions_.push_back({.block = {size, next_step(), next_step(), donor}});
    return {static_cast<int>(regions_.size() - 1)};
  }

  Location locate(ValueId id) {
    Slot& slot = slots_[id];
    if (slot.location.buffer >= 0) return slot.location;
    slot.location = add_region(size_in_bytes(id));
    int& buffer = regions_.back().buffer;
    const bool is_home = code_.homes[id] == plan_.device;
    if (is_constant(id)) {
      const Tensor& data = is_home ? graph_.values[id].data : code_.device_constants.at(id);
      buffer = add_buffer(handle_of(data, plan_.device));
    } else if (!is_home) {
      const Tensor& elements = *value(id);
      buffer = Plan::table_buffer;
      slot.location.offset = std::ssize(table_);
      table_.resize(round_up(std::ssize(table_) + size_in_bytes(id), memory_alignment));
      std::copy_n(elements.bytes(), elements.byte_size(), table_.data() + slot.location.offset);
    } else if (slot.import >= 0) {
      buffer = plan_.imports[slot.import].buffer;
    } else {
      buffer = add_buffer(handle_of(plan_.constants.emplace_back(slot.known), nullptr));
    }
    return slot.location;
  }

  /// Where the next step finds `id`.
  Location read(ValueId id) {
    const Location location = locate(id);
    regions_[location.buffer].block.last = next_step();
    return location;
  }

  /// Gives each value that outlives the segment memory of its own, by a copy if it is a view.
  void export_values() {
    for (int node = plan_.begin; node < plan_.end; ++node) {
      for (const ValueId id : graph_.nodes[node].outputs) {
        if (code_.last_use[id] < plan_.end) continue;
        Slot& slot = slots_[id];
        plan_.exports.push_back(
            {id, slot.type.dtype, to_shape(*slot.type.dims), 0, no_value, slot.known});
        if (slot.known.has_value() || code_.homes[id] != plan_.device) continue;
        const Index size = size_in_bytes(id);
        const Region& region = regions_[slot.location.buffer];
        if (region.buffer != Plan::arena_buffer || region.block.size != size)
          slot.location = copy_of(id);
        plan_.exports.back().buffer = regions_[slot.location.buffer].buffer = add_buffer(nullptr);
      }
    }
    for (const Update update : graph_.updates) update_in_place(update);
  }

  /// Adds a step that copies the elements of `id`.
  void add_copy(ValueId id, Location from, Location to) {
    const Index size = size_in_bytes(id);
    const int first = static_cast<int>(plan_.locations.size());
    plan_.locations.insert(plan_.locations.end(), {from, to, {-1}});
    regions_[from.buffer].block.last = next_step();
    plan_.steps.push_back(
        {backend().bind_copy(size), -1, first, 1, 1, {}, 2 * size, to_shape(*type(id).dims)});
  }

  Location copy_of(ValueId id) {
    const Location from = locate(id);
    const Location to = add_region(size_in_bytes(id));
    add_copy(id, from, to);
    return to;
  }

  /// Copies into the device's state each new value that is due, and is not written there directly.
  /// A new value that is itself state is first set aside, since it may be overwritten too.
  void copy_updates() {
    std::vector<Location> sources;
    for (int i = 0; i < std::ssize(graph_.updates); ++i) {
      const auto [state, value] = graph_.updates[i];
      const int due = code_.update_due[i];
      if (due < plan_.begin || due >= plan_.end || code_.homes[state] == nullptr ||
          state == value || std::ranges::count(plan_.exports, state, &Plan::Export::state) > 0 ||
          type(state).dtype != type(value).dtype || type(state).dims != type(value).dims) {
        continue;
      }
      plan_.copied_updates.push_back(i);
      sources.push_back(graph_.values[value].role == Role::state ? copy_of(value) : locate(value));
    }
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const ValueId state = graph_.updates[plan_.copied_updates[i]].state;
      add_copy(state, sources[i], locate(state));
    }
  }

  /// Writes the new value over the state, if no later step reads the old one.
  void update_in_place(Update update) {
    const auto target = std::ranges::find(plan_.exports, update.value, &Plan::Export::id);
    if (target == plan_.exports.end() || target->buffer == 0 || target->state != no_value ||
        code_.last_use[update.state] >= plan_.end || code_.homes[update.state] != plan_.device) {
      return;
    }
    const Block& value = regions_[slots_[update.value].location.buffer].block;
    const int old = slots_[update.state].location.buffer;
    const int last_read = old < 0 ? -1 : regions_[old].block.last;
    const bool safe =
        last_read < value.first || (last_read == value.first && value.may_overwrite == old);
    const Tensor& state = *values_[update.state];
    if (safe && state.dtype() == target->dtype && state.shape() == target->shape) {
      target->state = update.state;
    }
  }

  void place_regions() {
    const auto in_arena = [&](int region) { return regions_[region].buffer == Plan::arena_buffer; };
    std::vector<Block> blocks;
    std::vector<int> block_of(regions_.size(), -1);
    for (int region = 0; region < std::ssize(regions_); ++region) {
      if (!in_arena(region)) continue;
      block_of[region] = static_cast<int>(blocks.size());
      Block& block = blocks.emplace_back(regions_[region].block);
      if (block.may_overwrite >= 0) block.may_overwrite = block_of[block.may_overwrite];
    }
    const MemoryPlan memory = plan_memory(blocks, memory_alignment);
    plan_.arena_bytes = memory.size;
    for (Location& location : plan_.locations) {
      const int region = location.buffer;
      location.buffer = region < 0 ? 0 : regions_[region].buffer;
      if (region >= 0 && in_arena(region)) location.offset += memory.offsets[block_of[region]];
    }
  }

  const CompiledGraph& code_;
  const Graph& graph_;
  std::span<const Tensor* const> values_;
  const Backend& host_;
  const Purpose purpose_;
  std::vector<Slot> slots_;
  std::vector<std::byte> table_;  // What `Plan::table_buffer` is to hold
  std::vector<Region> regions_;
  Plan plan_;
};

}  // namespace

bool TensorKey::matches(const Tensor& tensor) const {
  if (tensor.dtype() != dtype || tensor.shape() != shape) return false;
  if (elements.size() == 0) return true;
  if (dtype == DType::string) {
    return std::ranges::equal(tensor.values<std::string_view>(),
                              elements.values<std::string_view>());
  }
  return std::memcmp(tensor.bytes(), elements.bytes(), elements.byte_size()) == 0;
}

bool Plan::fits(std::span<const Tensor* const> values) const {
  return std::ranges::all_of(
      imports, [&](const Import& import) { return import.key.matches(*values[import.id]); });
}

Plan make_plan(const CompiledGraph& code, int begin, std::span<const Tensor* const> values,
               const Backend& host, Purpose purpose, int threads) {
  return Planner(code, values, host, purpose).build(begin, threads);
}

}  // namespace skerry

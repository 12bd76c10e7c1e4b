#include "targets/offload/compiler/partition.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/base/dtype.h"
#include "core/base/interrupt.h"

namespace skerry::offload {
namespace {

/// A subgraph with at least this share of the model's multiply-adds stays offloaded even if the
/// copies outweigh the gain. It is what the user came to offload.
constexpr double kept_share = 0.05;

using Members = std::vector<int>;

/// Assigns each unit a phase. The devices take turns: the CPU runs the even phases and the
/// accelerator the odd ones. A unit gets the first phase of its device that is not before any of
/// its inputs'. That gives the fewest subgraphs, and unlike merging neighbours it cannot create a
/// cycle between them.
class Partitioner {
 public:
  Partitioner(const Graph& graph, const PartitionOptions& options)
      : graph_(graph), options_(options), writers_(graph.values.size(), -1) {
    std::set<std::string> apart;
    for (const auto& [name, reason] : options.forced_to_cpu) apart.insert(name);
    p_.units = find_units(graph, apart);
    readers_.resize(graph.values.size());
    for (int i = 0; const Unit& unit : p_.units) {
      p_.reasons.push_back(first_reason(unit));
      for (const ValueId id : unit.reads) readers_[id].push_back(i);
      for (const ValueId id : unit.writes) writers_[id] = i;
      macs_ += unit.layer.macs();
      ++i;
    }
  }

  Partition split() && {
    do {
      check_interrupt();
      assign_phases();
    } while (drop_unprofitable() || drop_beyond_cap());
    for (const Members& members : groups()) p_.parts.push_back(part_of(members));
    return std::move(p_);
  }

 private:
  int count() const { return static_cast<int>(p_.units.size()); }
  bool is_offloaded(int i) const { return p_.reasons[i].empty(); }

  std::string first_reason(const Unit& unit) const {
    if (unit.only_converts()) return "it converts between float and integers";
    const auto forced_to_cpu = options_.forced_to_cpu.find(unit.layer.name);
    if (forced_to_cpu != options_.forced_to_cpu.end()) return forced_to_cpu->second;
    return unsupported_reason(options_.accelerator, unit, options_.is_quantized);
  }

  template <class Visit>
  void for_readers(int i, const Visit& visit) const {
    for (const ValueId id : p_.units[i].writes) std::ranges::for_each(readers_[id], visit);
  }

  /// Whether the unit only dequantizes an output of the model, which can wait until the end.
  bool is_final(int i) const {
    return p_.units[i].only_converts() && p_.units[i].layer.op == Op::DequantizeLinear;
  }

  void assign_phases() {
    phases_.assign(count(), 0);
    int last = 0;
    for (int i = 0; i < count(); ++i) {
      if (phases_[i] % 2 != static_cast<int>(is_offloaded(i))) ++phases_[i];
      for_readers(i, [&](int reader) { phases_[reader] = std::max(phases_[reader], phases_[i]); });
      last = std::max(last, phases_[i]);
    }
    for (int i = 0; i < count(); ++i) {
      if (is_final(i)) phases_[i] = last + last % 2;
    }
    std::vector<Members> early = components();
    std::ranges::sort(early, std::greater(), [&](const Members& m) { return phases_[m[0]]; });
    for (const Members& members : early) postpone(members);
  }

  /// Moves a component into the later offloaded subgraph that reads it, if nothing needs it sooner.
  void postpone(const Members& members) {
    const int now = phases_[members[0]];
    std::pair first = {std::numeric_limits<int>::max(), false};
    for (const int i : members) {
      for_readers(i, [&](int reader) {
        if (phases_[reader] > now) first = std::min(first, {phases_[reader], is_offloaded(reader)});
      });
    }
    for (const int i : members) phases_[i] = first.second ? first.first : now;
  }

  /// The connected components of the offloaded units within each phase.
  std::vector<Members> components() const {
    Members roots(count());
    std::iota(roots.begin(), roots.end(), 0);
    const auto root = [&](int i) {
      while (roots[i] != i) i = roots[i] = roots[roots[i]];
      return i;
    };
    for (int i = 0; i < count(); ++i) {
      for_readers(i, [&](int reader) {
        if (phases_[reader] == phases_[i]) roots[root(reader)] = root(i);
      });
    }
    std::map<int, Members> by_root;
    for (int i = 0; i < count(); ++i) {
      if (is_offloaded(i)) by_root[root(i)].push_back(i);
    }
    const auto all = std::views::values(by_root);
    return {all.begin(), all.end()};
  }

  /// The units of each phase, in order. An offloaded phase with too many layers is cut into equal
  /// parts.
  std::vector<Members> groups() const {
    std::map<int, Members> by_phase;
    for (int i = 0; i < count(); ++i) by_phase[phases_[i]].push_back(i);
    std::vector<Members> all;
    for (const auto& [phase, members] : by_phase) {
      const Index most = options_.accelerator.max_layers;
      const Index size = std::ssize(members);
      const Index pieces = phase % 2 == 1 && most > 0 ? divide_up(size, most) : 1;
      for (Index k = 0; k < pieces; ++k) {
        all.emplace_back(members.begin() + k * size / pieces,
                         members.begin() + (k + 1) * size / pieces);
      }
    }
    return all;
  }

  Part part_of(const Members& members) const {
    const auto is_outside = [&](int i) { return !std::ranges::binary_search(members, i); };
    Part part = {.is_offloaded = is_offloaded(members[0])};
    for (const int i : members) {
      part.units.push_back(&p_.units[i]);
      for (const ValueId id : p_.units[i].reads) {
        if (is_outside(writers_[id]) && std::ranges::count(part.inputs, id) == 0)
          part.inputs.push_back(id);
      }
      for (const ValueId id : p_.units[i].writes) {
        if (std::ranges::any_of(readers_[id], is_outside) ||
            std::ranges::count(graph_.outputs, id) > 0) {
          part.outputs.push_back(id);
        }
      }
    }
    return part;
  }

  /// The time that offloading the part can save: the CPU's time for its layers, minus the call and
  /// the copies.
  double gain(const Part& part) const {
    const Rates& rates = options_.accelerator.rates;
    double seconds = -rates.call_seconds - copy_seconds(rates, graph_, part.inputs) -
                     copy_seconds(rates, graph_, part.outputs);
    for (const Unit* unit : part.units) seconds += cpu_cost(rates, unit->layer).seconds;
    return seconds;
  }

  double share(const Members& members) const {
    Index macs = 0;
    for (const int i : members) macs += p_.units[i].layer.macs();
    return static_cast<double>(macs) / static_cast<double>(std::max<Index>(macs_, 1));
  }

  bool drop_unprofitable() {
    const auto needs_cpu = [&](int i) { return !is_offloaded(i) && !p_.units[i].only_converts(); };
    if (std::ranges::none_of(std::views::iota(0, count()), needs_cpu)) return false;

    // A component that shares its subgraph with a profitable one does not pay for a call of its
    // own.
    const std::vector<Members> all = components();
    std::vector<double> gains;
    std::map<int, double> best;
    for (const Members& members : all) {
      const bool is_kept = share(members) >= kept_share;
      gains.push_back(is_kept ? std::numeric_limits<double>::infinity() : gain(part_of(members)));
      best[phases_[members[0]]] += std::max(gains.back() + call_seconds(), 0.0);
    }
    bool dropped = false;
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (gains[k] + call_seconds() > 0 && best[phases_[all[k][0]]] > call_seconds()) continue;
      for (const int i : all[k]) p_.reasons[i] = "it is not worth the copies to and from the CPU";
      dropped = true;
    }
    return dropped;
  }

  double call_seconds() const { return options_.accelerator.rates.call_seconds; }

  /// Drops only the least valuable subgraph, because its neighbours may then merge.
  bool drop_beyond_cap() {
    std::vector<Members> all = groups();
    std::erase_if(all, [&](const Members& members) { return !is_offloaded(members[0]); });
    if (std::ssize(all) <= options_.max_subgraphs) return false;
    const auto worth = [&](const Members& members) { return gain(part_of(members)); };
    for (const int i : std::ranges::min(all, {}, worth)) {
      p_.reasons[i] = format("it would make more than {} subgraph{}", options_.max_subgraphs,
                             options_.max_subgraphs == 1 ? "" : "s");
    }
    return true;
  }

  const Graph& graph_;
  const PartitionOptions& options_;
  Partition p_;
  Members writers_;
  std::vector<Members> readers_;
  Members phases_;
  Index macs_ = 0;
};

bool has_float_operand(const Layer& layer) {
  const auto is_computed_float = [](const Operand& operand) {
    return operand && !operand.is_constant() && is_float(operand.quant.dtype);
  };
  return std::ranges::any_of(layer.inputs, is_computed_float) ||
         std::ranges::any_of(layer.outputs, is_computed_float) ||
         (layer.macs() > 0 && !layer.in(1).quant.is_quantized());
}

}  // namespace

Partition partition(const Graph& graph, const PartitionOptions& options) {
  return Partitioner(graph, options).split();
}

std::string unsupported_reason(const Accelerator& accelerator, const Unit& unit,
                               bool is_quantized) {
  const Layer& layer = unit.layer;
  const auto found = accelerator.operators.find(layer.op);
  if (found == accelerator.operators.end()) return format("the accelerator has no {}", layer.op);
  if (!unit.flaw.empty()) return unit.flaw;
  if (unit.reads.empty()) return "it reads only constants";
  for (const Operand& input : layer.inputs) {
    const DType dtype = input.quant.dtype;
    if (input && !input.is_constant() && dtype != DType::f32 && !input.quant.is_quantized())
      return format("it reads {} that has no scale", dtype);
  }
  // Rejecting a partly quantized layer here means that no limit check has to handle one.
  if (is_quantized && has_float_operand(layer)) return "it is not quantized";
  try {
    if (found->second != nullptr) found->second(layer);
    if (accelerator.common_limits != nullptr) accelerator.common_limits(layer);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace skerry::offload

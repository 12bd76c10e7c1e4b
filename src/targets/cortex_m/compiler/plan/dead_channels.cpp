// Removes channels that do not matter, which pruned or quantized models often have. A channel is
// dead if every layer that reads it has only zero weights for it. A channel that is the same number
// for every input and pixel is first folded into its readers' biases, which makes it dead too.
//
// No result may change. So a constant is not folded into a padded layer unless it equals the
// padding, and the channels of the model's inputs and outputs always stay.

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "targets/cortex_m/compiler/plan/emulator.h"
#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {
namespace {

using ChannelMask = std::vector<bool>;

bool mixes_channels(const Step& step) { return step.kernel == "conv" || step.kernel == "dense"; }

bool keeps_channels(const Step& step) {
  return step.image && step.kernel != "float_conv" && !mixes_channels(step);
}

/// Groups the buffers that must keep the same channels, such as the input and the output of a
/// depthwise layer.
class ChannelGroups {
 public:
  explicit ChannelGroups(const StepSchedule& schedule) : leaders_(schedule.buffers.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (const Step& step : schedule.steps) {
      for (const BufferRef& in : step.in) {
        if (keeps_channels(step) && in.access != Access::any)
          leaders_[of(in.buffer)] = of(step.out.buffer);
      }
    }
    for (const Step& step : schedule.steps) {
      const bool is_plain = (mixes_channels(step) || keeps_channels(step)) &&
                            step.image->out_step == step.image->filters &&
                            schedule.is_whole(step.out);
      const Index count = is_plain ? step.image->filters : 0;
      Index& known = channels_.try_emplace(of(step.out.buffer), count).first->second;
      if (known != count) known = 0;
    }
    for (const Step& step : schedule.steps) check_reads(schedule, step);
    for (const auto* list : {&schedule.inputs, &schedule.outputs}) {
      for (const StepSchedule::PortBuffer& end : *list) channels_[of(end.buffer)] = 0;
    }
  }

  int of(int buffer) const { return leaders_[buffer] == buffer ? buffer : of(leaders_[buffer]); }

  /// The number of channels in the buffer's group, or 0 if none of them may be removed.
  Index channels(int buffer) const {
    const auto found = channels_.find(of(buffer));
    return found == channels_.end() ? 0 : found->second;
  }

 private:
  void check_reads(const StepSchedule& schedule, const Step& step) {
    for (const BufferRef& in : step.in) {
      const Index count = channels(in.buffer);
      const bool is_table = step.kernel == "table" && &in != step.in.data();
      // A dense layer may read all pixels as one row, so its width is a multiple of the channels.
      const bool fits = count > 0 && !schedule.in_flash(in.buffer) && schedule.is_whole(in) &&
                        step.image && step.image->in_step == step.image->channels &&
                        (mixes_channels(step) ? step.image->channels % count == 0
                                              : keeps_channels(step) && in.access != Access::any &&
                                                    step.image->channels == count);
      if (fits || is_table) continue;
      channels_[of(in.buffer)] = 0;
      if (keeps_channels(step)) channels_[of(step.out.buffer)] = 0;
    }
  }

  std::vector<int> leaders_;
  std::map<int, Index> channels_;
};

/// For each buffer in a group, finds the channels that do not depend on the model's inputs.
std::map<int, ChannelMask> fixed_channels(const StepSchedule& schedule,
                                          const ChannelGroups& groups) {
  std::map<int, ChannelMask> fixed;
  const auto is_fixed = [&](const BufferRef& in, Index position) {
    const auto found = fixed.find(in.buffer);
    return found != fixed.end() && found->second[position % found->second.size()];
  };
  for (const Step& step : schedule.steps) {
    ChannelMask flags(groups.channels(step.out.buffer), true);
    for (Index f = 0; f < std::ssize(flags); ++f) {
      if (!step.filters) {
        flags[f] = std::ranges::all_of(step.in, [&](const BufferRef& in) {
          return in.access == Access::any || is_fixed(in, f);
        });
        continue;
      }
      for (Index i = 0; const std::int8_t weight : step.filters->weights[f]) {
        if (weight != 0 && !is_fixed(step.in[0], mixes_channels(step) ? i : f)) flags[f] = false;
        ++i;
      }
    }
    if (!flags.empty()) fixed[step.out.buffer] = std::move(flags);
  }
  return fixed;
}

/// Runs the schedule once in the emulator, to learn the values of constant channels.
class ProbeRun {
 public:
  explicit ProbeRun(StepSchedule schedule) {
    pack_filters(schedule, Extension::none);
    arena_ = place_buffers(schedule, Effort::apart);
    memory_.resize(arena_.bytes);
    run_calls(link(schedule, arena_), memory_);
  }

  /// The value of a channel, if it is the same at every pixel.
  std::optional<int> value(int buffer, Index channel, Index channels) const {
    const Arena::Block& block = arena_.buffers[buffer];
    const std::span all = std::span(memory_).subspan(block.offset, block.bytes);
    for (Index i = channel; i < block.bytes; i += channels) {
      if (all[i] != all[channel]) return std::nullopt;
    }
    return std::to_integer<std::int8_t>(all[channel]);
  }

 private:
  Arena arena_;
  std::vector<std::byte> memory_;
};

/// Adds what constant channels contribute to their readers' biases, and sets their weights to zero.
void fold_constants(StepSchedule& schedule, const ChannelGroups& groups) {
  const std::map<int, ChannelMask> fixed = fixed_channels(schedule, groups);
  std::optional<ProbeRun> probe;
  for (Step& step : schedule.steps) {
    const auto flags = mixes_channels(step) ? fixed.find(step.in[0].buffer) : fixed.end();
    if (flags == fixed.end() || std::ranges::count(flags->second, true) == 0) continue;
    if (!probe) probe.emplace(schedule);
    Int8Filters filters = *step.filters;
    const auto channels = std::ssize(flags->second);
    for (Index c = 0; c < channels; ++c) {
      const auto value = flags->second[c] ? probe->value(flags->first, c, channels) : std::nullopt;
      if (!value || (step.image->is_padded() && *value != filters.in_zero)) continue;
      for (std::size_t f = 0; f < filters.weights.size(); ++f) {
        for (Index i = c; i < std::ssize(filters.weights[f]); i += channels)
          filters.biases[f] += (*value - filters.in_zero) * std::exchange(filters.weights[f][i], 0);
      }
    }
    step.filters = std::make_shared<Int8Filters>(std::move(filters));
  }
}

/// For each group, finds the channels for which some filter has a weight that is not zero.
std::map<int, ChannelMask> read_channels(const StepSchedule& schedule,
                                         const ChannelGroups& groups) {
  std::map<int, ChannelMask> read;
  for (const Step& step : schedule.steps) {
    const Index channels = mixes_channels(step) ? groups.channels(step.in[0].buffer) : 0;
    if (channels == 0) continue;
    ChannelMask& flags = read.try_emplace(groups.of(step.in[0].buffer), channels).first->second;
    for (const std::vector<std::int8_t>& filter : step.filters->weights) {
      for (Index i = 0; i < std::ssize(filter); ++i) {
        if (filter[i] != 0) flags[i % channels] = true;
      }
    }
  }
  // No buffer may become empty.
  for (auto& [group, flags] : read) flags[0] = flags[0] || std::ranges::count(flags, true) == 0;
  return read;
}

template <class T>
void keep_only(std::vector<T>& items, const ChannelMask& flags) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (flags[i % flags.size()]) kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
}

/// Keeps only the masked channels of a step. A null mask keeps all. Returns the number of filters
/// removed.
Index narrow(StepSchedule& schedule, Step& step, const ChannelMask* inputs,
             const ChannelMask* outputs) {
  ImageGeometry& image = *step.image;
  const Index before = image.filters;
  if (inputs != nullptr) {
    image.channels = image.channels / std::ssize(*inputs) * std::ranges::count(*inputs, true);
    image.in_step = image.channels;
  }
  if (outputs != nullptr) image.out_step = image.filters = std::ranges::count(*outputs, true);
  step.measure();
  if (outputs != nullptr) schedule.buffers[step.out.buffer].bytes = step.out.end;
  if (!step.filters) return 0;

  Int8Filters filters = *step.filters;
  if (outputs != nullptr) {
    keep_only(filters.weights, *outputs);
    keep_only(filters.biases, *outputs);
    keep_only(filters.multipliers, *outputs);
  }
  if (inputs != nullptr && mixes_channels(step)) {
    for (std::vector<std::int8_t>& filter : filters.weights) keep_only(filter, *inputs);
  }
  step.filters = std::make_shared<Int8Filters>(std::move(filters));
  return before - image.filters;
}

}  // namespace

Index remove_dead_channels(StepSchedule& schedule) {
  fold_constants(schedule, ChannelGroups(schedule));
  // Removing a filter may remove the last reader of an earlier channel, so repeat until nothing
  // changes.
  for (Index total = 0;;) {
    const ChannelGroups groups(schedule);
    const std::map<int, ChannelMask> read = read_channels(schedule, groups);
    const auto flags_of = [&](const BufferRef& operand) {
      const auto found = read.find(groups.of(operand.buffer));
      return found == read.end() || std::ranges::count(found->second, false) == 0 ? nullptr
                                                                                  : &found->second;
    };
    Index removed = 0;
    for (Step& step : schedule.steps) {
      const ChannelMask* inputs = flags_of(step.in[0]);
      const ChannelMask* outputs = flags_of(step.out);
      if (inputs != nullptr || outputs != nullptr)
        removed += narrow(schedule, step, inputs, outputs);
    }
    if (removed == 0) return total;
    total += removed;
  }
}

}  // namespace skerry::cortex_m

#include <algorithm>
#include <map>

#include "core/base/interrupt.h"
#include "targets/cortex_m/compiler/plan/schedule.h"

namespace skerry::cortex_m {
namespace {

// Limits of the search. Beyond them, the overlap between bands costs far more than they save.
constexpr int most_regions = 3;
constexpr int farthest_from_peak = 8;
constexpr Index most_bands = 16;

/// Without a RAM budget, bands must save at least this many bytes to be worth their flash.
constexpr Index least_saving = 4096;

/// Steps `first` to `last`, cut into that many bands.
struct Region {
  int first;
  int last;
  Index bands;
};

struct Lines {
  Index begin;
  Index end;
};

bool reads_by_line(const BufferRef& operand, const Step& reader, const Step& writer) {
  const ImageGeometry& in = *reader.image;
  const ImageGeometry& out = *writer.image;
  return operand.access != Access::any && operand.begin == 0 && operand.end == writer.out.end &&
         in.y.size == out.y.out && in.in_step == in.channels;
}

/// Whether the steps can run in bands: only the last one's output may be read outside them, and the
/// other outputs must be read line by line.
bool can_band(const StepSchedule& schedule, int first, int last) {
  for (int s = first; s <= last; ++s) {
    const Step& step = schedule.steps[s];
    if (!step.image || step.is_band || step.kernel == "dense" || !schedule.is_whole(step.out) ||
        step.image->out_step != step.image->filters) {
      return false;
    }
  }
  for (int s = first; s < last; ++s) {
    const Step& writer = schedule.steps[s];
    if (std::ranges::count(schedule.outputs, writer.out.buffer, &StepSchedule::PortBuffer::buffer) >
        0)
      return false;
    for (int r = s + 1; r < std::ssize(schedule.steps); ++r) {
      for (const BufferRef& operand : schedule.steps[r].in) {
        if (operand.buffer != writer.out.buffer) continue;
        if (r > last || !reads_by_line(operand, schedule.steps[r], writer)) return false;
      }
    }
  }
  return true;
}

/// The input lines that the output lines `out` read, including the padding.
Lines source_of(const WindowAxis& y, Lines out) {
  return {out.begin * y.stride - y.pad_begin, (out.end - 1) * y.stride - y.pad_begin + reach(y)};
}

Lines within(Lines lines, Index size) {
  return {std::max<Index>(lines.begin, 0), std::min(lines.end, size)};
}

/// Adds the steps that compute the lines `result` of the region's output. Returns false if a step
/// would have no input.
bool add_band(StepSchedule& schedule, std::span<const Step> region, Lines result,
              const std::string& remark) {
  std::map<int, Lines> needed = {{region.back().out.buffer, result}};
  for (auto step = region.rbegin(); step != region.rend(); ++step) {
    if (!needed.contains(step->out.buffer)) return false;
    const WindowAxis& y = step->image->y;
    const Lines lines = within(source_of(y, needed[step->out.buffer]), y.size);
    if (lines.begin >= lines.end) return false;
    for (const BufferRef& operand : step->in) {
      Lines& all = needed.try_emplace(operand.buffer, lines).first->second;
      all = {std::min(all.begin, lines.begin), std::max(all.end, lines.end)};
    }
  }
  std::map<int, int> parts;  // Maps a whole buffer to the one with this band's lines
  for (const Step& whole : region) {
    Step step = whole;
    ImageGeometry& image = *step.image;
    const Lines out = needed[whole.out.buffer];
    const Lines wanted = source_of(image.y, out);
    const Lines in = within(wanted, image.y.size);
    for (BufferRef& operand : step.in) {
      if (operand.access == Access::any) continue;
      const bool is_part = parts.contains(operand.buffer);
      const Index line = in.begin - (is_part ? needed[operand.buffer].begin : 0);
      operand.offset += line * image.x.size * image.in_step * image.in_size;
      if (is_part) operand.buffer = parts[operand.buffer];
    }
    const Index line_bytes = image.x.out * image.out_step * image.out_size;
    if (&whole == &region.back()) {
      step.out.offset = out.begin * line_bytes;
    } else {
      step.out.buffer = schedule.add_buffer((out.end - out.begin) * line_bytes);
      parts[whole.out.buffer] = step.out.buffer;
    }
    step.macs = step.macs / image.y.out * (out.end - out.begin);
    image.y.pad_begin = in.begin - wanted.begin;
    image.y.pad_end = std::min(wanted.end - in.end, image.y.pad_end);
    image.y.size = in.end - in.begin;
    image.y.out = out.end - out.begin;
    step.label += remark;
    step.is_band = true;
    step.measure();
    schedule.steps.push_back(std::move(step));
  }
  return true;
}

std::optional<StepSchedule> banded(const StepSchedule& schedule, const Region& region) {
  const std::span steps = schedule.steps;
  const Index lines = steps[region.last].image->y.out;
  if (region.bands > lines) return std::nullopt;
  StepSchedule result = {schedule.inputs,
                         schedule.outputs,
                         schedule.buffers,
                         {steps.begin(), steps.begin() + region.first}};
  for (Index band = 0; band < region.bands; ++band) {
    if (!add_band(result, steps.subspan(region.first, region.last + 1 - region.first),
                  {band * lines / region.bands, (band + 1) * lines / region.bands},
                  format(", band {} of {}", band + 1, region.bands))) {
      return std::nullopt;
    }
  }
  result.steps.insert(result.steps.end(), steps.begin() + region.last + 1, steps.end());
  return result;
}

/// One candidate of the search. Each region is numbered in the schedule that the earlier ones give.
struct Choice {
  std::vector<Region> regions;
  Index bytes;
  Index macs;
  Index steps;
};

StepSchedule applied(StepSchedule schedule, const Choice& choice) {
  for (const Region& region : choice.regions) schedule = *banded(schedule, region);
  return schedule;
}

/// Adds each choice that extends `base` by one region around its peak of memory.
void extend(const StepSchedule& original, const Choice& base, std::vector<Choice>& choices) {
  const StepSchedule schedule = applied(original, base);
  const Ints use = place_buffers(schedule, Effort::quick).use();
  const auto peak = static_cast<int>(std::ranges::max_element(use) - use.begin());
  const int end = std::min(peak + farthest_from_peak + 1, static_cast<int>(use.size()));
  for (int first = std::max(peak - farthest_from_peak, 0); first <= peak && first < end; ++first) {
    for (int last = std::max(peak, first + 1); last < end; ++last) {
      if (!can_band(schedule, first, last)) continue;
      for (Index bands = 2; bands <= most_bands; bands *= 2) {
        check_interrupt();
        const std::optional<StepSchedule> candidate = banded(schedule, {first, last, bands});
        if (!candidate) continue;
        choices.push_back({base.regions, place_buffers(*candidate, Effort::quick).bytes,
                           candidate->macs(), std::ssize(candidate->steps)});
        choices.back().regions.push_back({first, last, bands});
      }
    }
  }
}

/// Among the choices with at most `most_macs` whose arena is within `slack_percent` of the
/// smallest, returns the one with the least work.
Choice smallest(const std::vector<Choice>& choices, Index most_macs, int slack_percent) {
  Index least = choices[0].bytes;
  for (const Choice& c : choices) least = c.macs <= most_macs ? std::min(least, c.bytes) : least;
  return std::ranges::min(choices, {}, [&](const Choice& c) {
    const bool is_out = c.macs > most_macs || c.bytes * 100 > least * (100 + slack_percent);
    return std::tuple(is_out, c.macs, c.steps);
  });
}

}  // namespace

StepSchedule with_bands(const StepSchedule& schedule, std::optional<Index> most_bytes) {
  const Index plain = place_buffers(schedule, Effort::thorough).bytes;
  if (most_bytes && plain <= *most_bytes) return schedule;
  const Index most_macs = most_bytes ? max_elements : schedule.macs() + schedule.macs() / 10;
  std::vector<Choice> choices = {{{}, plain, schedule.macs(), std::ssize(schedule.steps)}};
  for (std::size_t round = 0; round < most_regions; ++round) {
    const Choice base = smallest(choices, most_macs, 2);
    if (base.regions.size() < round) break;
    extend(schedule, base, choices);
  }
  if (!most_bytes) {
    const Choice best = smallest(choices, most_macs, 2);
    return plain - best.bytes >= std::max(plain / 4, least_saving) ? applied(schedule, best)
                                                                   : schedule;
  }
  const Choice cheapest = std::ranges::min(choices, {}, [&](const Choice& c) {
    return std::tuple(c.bytes > *most_bytes, c.macs, c.steps);
  });
  return applied(schedule,
                 cheapest.bytes <= *most_bytes ? cheapest : smallest(choices, most_macs, 0));
}

}  // namespace skerry::cortex_m

// Appending to an immutable sequence would copy it, which makes a loop that builds one quadratic.
// So a sequence is a range of a shared row of slots with room at both ends, like a slice in Go. A
// range may grow into the next slot only if no living range already covers it.

#include <atomic>
#include <thread>

#include "core/ops/eager.h"
#include "core/platform/memory.h"

namespace skerry::ops {
namespace {

std::size_t cost_of(const Tensor& item) { return 2 * sizeof(Tensor) + footprint(item); }

/// Any thread may read a range, or narrow it. Only the thread that made the slots writes them.
struct Slots {
  explicit Slots(Index count)
      : items(count), bytes(count + 1), begins(count + 1), ends(count + 1) {}

  /// Whether the slot before `position` can be written. Drops the items that no range reaches.
  bool is_free_before(Index position) {
    if (position == 0 || writer != std::this_thread::get_id()) return false;
    while (begin < position && begins[begin] == 0) items[begin++] = {};
    return begin == position;
  }

  /// The same for the slot at `position`.
  bool is_free_at(Index position) {
    if (position == std::ssize(items) || writer != std::this_thread::get_id()) return false;
    while (end > position && ends[end] == 0) items[--end] = {};
    return end == position;
  }

  void push_front(const Tensor& item) {
    items[--begin] = item;
    bytes[begin] = bytes[begin + 1] - cost_of(item);
  }

  void push_back(const Tensor& item) {
    bytes[end + 1] = bytes[end] + cost_of(item);
    items[end++] = item;
  }

  Tensors items;
  std::vector<std::size_t> bytes;  ///< Running totals, of which only differences count
  Index begin = 0;                 ///< Of the slots that are filled
  Index end = 0;

  /// How many living ranges begin, and end, at each position.
  std::vector<std::atomic<int>> begins;
  std::vector<std::atomic<int>> ends;

  const std::thread::id writer = std::this_thread::get_id();
};

/// The deleter of a sequence's owner, by which `std::get_deleter` knows such a sequence.
struct SlotRange {
  void operator()(const void* /*items*/) const {
    --slots->begins[begin];
    --slots->ends[end];
  }

  std::shared_ptr<Slots> slots;
  Index begin;
  Index end;
};

Tensor sequence_in(const std::shared_ptr<Slots>& slots, Index begin, Index end) {
  check_tensor_size(slots->bytes[end] - slots->bytes[begin]);
  ++slots->begins[begin];
  ++slots->ends[end];
  const void* items = slots->items.data() + begin;
  return Tensor::view(DType::sequence, {end - begin}, items, {items, SlotRange{slots, begin, end}});
}

/// The parts one after another, with room for half as many again at each end.
Tensor in_new_slots(std::initializer_list<std::span<const Tensor>> parts) {
  Index count = 0;
  for (const auto part : parts) count += std::ssize(part);
  const Index room = count / 2 + 2;
  const auto slots = std::make_shared<Slots>(count + 2 * room);
  slots->begin = slots->end = room;
  for (const auto part : parts) {
    for (const Tensor& item : part) slots->push_back(item);
  }
  return sequence_in(slots, slots->begin, slots->end);
}

}  // namespace

Tensor with_item(const Tensor& sequence, Index position, const Tensor& item) {
  const std::span<const Tensor> items = sequence.values<Tensor>();
  const DType dtype = plain_tensor(item, "an item of a sequence").dtype();
  if (!items.empty() && items[0].dtype() != dtype)
    fail("a sequence cannot hold both {} and {}", items[0].dtype(), dtype);
  if (const SlotRange* range = std::get_deleter<SlotRange>(sequence.owner())) {
    const auto& [slots, begin, end] = *range;
    if (position == end - begin && slots->is_free_at(end)) {
      slots->push_back(item);
      return sequence_in(slots, begin, end + 1);
    }
    if (position == 0 && slots->is_free_before(begin)) {
      slots->push_front(item);
      return sequence_in(slots, begin - 1, end);
    }
  }
  return in_new_slots({items.first(position), {&item, 1}, items.subspan(position)});
}

Tensor without_item(const Tensor& sequence, Index position) {
  if (const SlotRange* range = std::get_deleter<SlotRange>(sequence.owner())) {
    const auto& [slots, begin, end] = *range;
    if (position == 0) return sequence_in(slots, begin + 1, end);
    if (position == end - begin - 1) return sequence_in(slots, begin, end - 1);
  }
  const std::span<const Tensor> items = sequence.values<Tensor>();
  return in_new_slots({items.first(position), items.subspan(position + 1)});
}

}  // namespace skerry::ops

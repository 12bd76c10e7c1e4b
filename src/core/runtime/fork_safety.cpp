#include "core/runtime/fork_safety.h"

#include <array>

#include "core/ops/registry.h"
#include "core/platform/cpu.h"
#include "core/platform/memory.h"
#include "core/platform/process/process.h"

namespace skerry {
namespace {

struct alignas(memory_alignment) Stripe {
  std::mutex mutex;
};

/// A prime, so that aligned addresses spread over all of them.
constinit std::array<Stripe, 31> stripes;

/// What is set up on first use has a hidden lock as well, which using it here waits for.
void finish_first_uses() {
  try {
    supported_isas();
    l2_cache_bytes();
    ops::find_definition("Add");
    allocate(1);
    check_tensor_size(0);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next real use reports it
  }
}

void before_fork() {
  finish_first_uses();
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void after_fork() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

[[maybe_unused]] const bool registered = on_fork(before_fork, after_fork);

}  // namespace

std::mutex& brief_mutex(const void* owner) {
  return stripes[reinterpret_cast<std::uintptr_t>(owner) % stripes.size()].mutex;
}

void StateMutex::lock() {
  const int self = process_id();
  for (int holder = 0; !holder_.compare_exchange_strong(holder, self); holder = 0) {
    require(holder == self,
            "this process was forked while another thread was updating the model's weights; fork "
            "between steps, or load the model in the child");
    holder_.wait(holder);
  }
}

void StateMutex::unlock() {
  holder_ = 0;
  holder_.notify_one();
}

}  // namespace skerry

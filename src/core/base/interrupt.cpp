#include "core/base/interrupt.h"

namespace skerry {
namespace {

thread_local const FunctionRef<void()>* current = nullptr;

}  // namespace

InterruptScope::InterruptScope(FunctionRef<void()> check) : check_(check), outer_(current) {
  current = &check_;
}

InterruptScope::~InterruptScope() { current = outer_; }

void check_interrupt() {
  if (current != nullptr) (*current)();
}

}  // namespace skerry

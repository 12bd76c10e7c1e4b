#pragma once

#include "core/base/function_ref.h"

namespace skerry {

/// While it lives, long work on this thread calls `check` often. `check` stops the work by
/// throwing, and must be cheap when it does not.
class InterruptScope {
 public:
  explicit InterruptScope(FunctionRef<void()> check);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  FunctionRef<void()> check_;
  const FunctionRef<void()>* outer_;
};

/// Calls the check of this thread's innermost scope, if there is one.
void check_interrupt();

}  // namespace skerry

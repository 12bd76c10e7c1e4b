#include "core/runtime/fork_safety.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/error.h"

namespace skerry {
namespace {

/// Whether a child that is forked now is refused the lock.
bool child_is_refused(StateMutex& mutex) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      mutex.lock();
    } catch (const Error&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_TRUE(WIFEXITED(status));
  return WEXITSTATUS(status) == 1;
}

TEST(StateMutex, GivesAChildAnErrorIfItWasForkedInTheMiddleOfAChange) {
  StateMutex mutex;
  mutex.lock();
  EXPECT_TRUE(child_is_refused(mutex));
  mutex.unlock();
  EXPECT_FALSE(child_is_refused(mutex));
}

}  // namespace
}  // namespace skerry

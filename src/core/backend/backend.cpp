#include "core/backend/backend.h"

#include "core/base/stopwatch.h"

namespace skerry {
namespace {

class OneByOne final : public Recording {
 public:
  explicit OneByOne(std::span<const Call> calls) : calls_(calls.begin(), calls.end()) {}

  void replay() override { time(); }

  std::vector<double> time() override {
    std::vector<double> seconds;
    for (const Call& call : calls_) {
      const Stopwatch stopwatch;
      in_node(call.node, [&] { call.kernel(call.frame); });
      seconds.push_back(stopwatch.seconds());
    }
    return seconds;
  }

 private:
  std::vector<Call> calls_;
};

}  // namespace

void in_node(const Node* node, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    if (node == nullptr) throw;
    fail("{}: {}", describe(*node), error.what());
  }
}

std::unique_ptr<Recording> Backend::record(std::span<const Call> calls) const {
  return std::make_unique<OneByOne>(calls);
}

Staging Backend::allocate_staging(Index bytes) const {
  const Buffer memory = allocate(bytes);
  return {memory, static_cast<std::byte*>(memory.get())};
}

}  // namespace skerry

#pragma once

#include <random>

#include "backends/toy/hidden_memory.h"
#include "core/platform/cpu.h"
#include "core/platform/thread_pool.h"

namespace skerry::toy {

/// Takes a random half of the nodes, and runs the CPU's kernels for them in hidden memory. So any
/// model can test the placement and the copies, whatever its operators.
class RandomBackend final : public HiddenMemory {
 public:
  explicit RandomBackend(unsigned seed) : random_(seed) {}

  std::string_view name() const override { return "random"; }
  std::string objection(const ops::Operator&, const ops::Operands&) const override {
    return random_() % 2 == 0 ? "" : "chance has it so";
  }
  void lower(passes::Rewriter& rewriter) const override { cpu_->lower(rewriter); }

  Kernel bind(const ops::Operator& op, Binding& io) const override {
    return [this, kernel = cpu_->bind(op, io)](const Frame& f) {
      std::vector<Handle> addresses;
      for (const auto operands : {f.inputs, f.outputs, {&f.scratch_memory, 1}}) {
        for (const Location& operand : operands) {
          addresses.resize(std::max<std::size_t>(addresses.size(), operand.buffer + 1));
          addresses[operand.buffer] = address_of(f.buffers[operand.buffer]);
        }
      }
      kernel({*cpu_, addresses.data(), f.inputs, f.outputs, f.scratch_memory});
    };
  }

 private:
  mutable std::mt19937 random_;
  ThreadPool pool_{1};
  std::unique_ptr<Backend> cpu_ = make_cpu_backend(default_isa(), pool_);
};

}  // namespace skerry::toy

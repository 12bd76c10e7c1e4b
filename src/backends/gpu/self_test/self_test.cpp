#include "backends/gpu/self_test/self_test.h"

#include "backends/gpu/gpu_backend.h"
#include "backends/gpu/launch/disk_cache.h"
#include "core/base/text.h"
#include "core/platform/loader/shared_library.h"
#include "core/runtime/engine.h"

namespace skerry::gpu {

std::string wrong_results(Device& device, const KernelFamily& family, Precision precision) {
  // Sound kernels reach 120 dB, and 70 dB with rounded factors. So the first bar also refuses a
  // driver that rounds them unasked.
  const double decibels = precision == Precision::f32 ? 90 : 55;
  SampleGraph graph;
  const Vars outputs = family.outputs(graph);
  const Tensors expected = graph.reference(outputs);
  const Engine engine(graph.model(outputs),
                      {.threads = 1, .device = std::make_shared<GpuBackend>(device, precision)});
  // A driver may replay a plan by other means than it first ran it.
  for (int run = 0; run < 2; ++run) {
    const Tensors actual = engine.run(graph.inputs());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (std::string how = disagreement(actual[i], expected[i], decibels); !how.empty())
        return how;
    }
  }
  return "";
}

std::string self_test(Device& device, Precision precision) {
  const bool tests_units = precision != Precision::f32;
  const std::string key =
      format("self-test {} {} {} {}", static_cast<int>(precision), device.info().identity,
             device.info().features, fingerprint_of(own_library()));
  if (read_cached(key) == "passed") return "";

  const std::span<const KernelFamily> families = kernel_families();
  Strings faults(families.size());
  ThreadPool().run(std::ssize(families), [&](Index i, int /*worker*/) {
    if (tests_units && !families[i].uses_matrix_units) return;
    const std::string how = wrong_results(device, families[i], precision);
    if (!how.empty()) faults[i] = format("{} ({})", families[i].name, how);
  });
  std::erase(faults, "");
  if (faults.empty()) {
    keep_cached(key, "passed");
    return "";
  }
  if (faults.size() > 2) {
    faults[2] = format("and {} more", faults.size() - 2);
    faults.resize(3);
  }
  return format("{} the self-test, with wrong results for {}; update its driver, or use {}",
                tests_units ? "its matrix units fail" : "it fails", join(faults),
                tests_units ? "the precision f32" : "another back end");
}

}  // namespace skerry::gpu

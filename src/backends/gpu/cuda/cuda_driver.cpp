#include "backends/gpu/driver/driver.h"

namespace skerry::gpu {

std::vector<Candidate> cuda_candidates() {
  return {{{Api::cuda}, "this Skerry has no driver for CUDA; use Vulkan"}};
}

}  // namespace skerry::gpu

// The squeeze of squeeze-and-excite reads the whole output of a depthwise layer only to take its
// mean. That layer can give the mean of each line while it is in L1, which leaves little to read.

#include <algorithm>
#include "backends/cpu/lower/rules.h"
#include "core/passes/match.h"

namespace skerry::cpu {

Vars fuse_line_means(Rewriter& r, const Node& mean) {
  if (mean.op != Op::ReduceMean) return {};
  const Var x = r.in(mean, 0);
  const Node* layer = r.producer(x);
  const auto* conv = ops::as<PackedConv>(layer);
  if (conv == nullptr || conv->packing.method != Method::depthwise || conv->geometry.axes() != 2 ||
      r.in(*layer, PackedConv::residual) || layer->outputs.size() > 1 || !r.in(mean, 1)) {
    return {};
  }
  Ints axes = ops::normalize_axes(passes::constant_ints(r.in(mean, 1)), 4);
  std::ranges::sort(axes);
  if (axes != Ints{1, 2}) return {};
  const Dims& dims = x.dims();
  const Var lines = r.add_output(x, {DType::f32, Dims{dims[0], dims[1], 1, dims[3]}});
  return rebuild(r, mean, {lines, r.in(mean, 1)}, mean.attributes);
}

}  // namespace skerry::cpu

#pragma once

#include "core/passes/rewriter.h"
#include "core/platform/thread_pool.h"

namespace skerry::training {

/// Finds the types of a loaded graph's values for given inputs, and leaves the graph as it is.
class ShapeTracer {
 public:
  /// Values may still be added to `graph`.
  ShapeTracer(const Graph& graph, const std::vector<Type>& inputs);

  /// Takes the nodes in their order. Throws if the node does not accept its inputs.
  void add(const Node& node);

  /// The tracer's copy of a value. It is a constant if it is small and follows from shapes and
  /// constants.
  Var operator[](ValueId id);

  /// Empty if it is not known.
  Shape shape(ValueId id);

 private:
  const Graph& graph_;
  ThreadPool pool_{1};
  std::unique_ptr<Backend> host_;
  passes::PassOptions settings_;
  Graph copy_;
  passes::Rewriter rewriter_;
  std::map<ValueId, Var> vars_;
};

std::vector<Type> types_of(std::span<const Tensor> tensors);

}  // namespace skerry::training

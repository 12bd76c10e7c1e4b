#include <gtest/gtest.h>

#include "core/graph/builder.h"
#include "core/graph/order.h"
#include "core/ops/registry.h"

namespace skerry {
namespace {

/// Gives the lesser of 2x and x, and adds that to its state.
Graph example() {
  Graph graph;
  Builder b(graph);
  const Var x = b.input("x", {DType::f32, Dims{Dim::fresh_symbol(), 3}});
  const Var y = call(Op::Clip, {x * 2.0, {}, x});
  const Var sum = b.var(graph.add_state(Tensor::zeros(DType::f32, {3}), "sum"));
  graph.outputs = {y.id};
  graph.updates = {{sum.id, (sum + y).id}};
  return graph;
}

std::string fault_after(void (*damage)(Graph&)) {
  Graph graph = example();
  damage(graph);
  try {
    verify(graph);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Graph, VerifyNamesEachFault) {
  EXPECT_EQ(fault_after([](Graph&) {}), "");
  EXPECT_EQ(fault_after([](Graph& g) { std::swap(g.nodes[0], g.nodes[1]); }),
            "a Clip node reads a value before it is computed");
  EXPECT_EQ(fault_after([](Graph& g) { g.nodes[0].inputs[0] = 99; }),
            "a Mul node reads a value before it is computed");
  EXPECT_EQ(fault_after([](Graph& g) { g.nodes[1].outputs = g.inputs; }),
            "a Clip node writes a value a second time");
  EXPECT_EQ(fault_after([](Graph& g) { g.nodes.pop_back(); }),
            "nothing computes one of the graph's results");
  EXPECT_EQ(fault_after([](Graph& g) { g.updates[0].state = g.inputs[0]; }),
            "the graph updates a value that is not state");
}

TEST(Graph, PrintsALineANode) {
  Graph graph = example();
  for (const ValueId id : {2, 3, 5}) graph.values[id].type = graph.values[0].type;
  EXPECT_EQ(to_string(graph),
            "graph(%0: float32 [?, 3])\n"
            "  %2: float32 [?, 3] = Mul(%0, %1: float32 [])\n"
            "  %3: float32 [?, 3] = Clip(%2, _, %0)\n"
            "  %5: float32 [?, 3] = Add(%4, %3)\n"
            "  %4 <- %5\n"
            "  return %3\n");
  graph.nodes[0].op = OpType("\x1b[2J");
  EXPECT_EQ(to_string(graph).find('\x1b'), std::string::npos);
}

// A misspelled name in the list would give a kind that no node ever has.
TEST(Op, EveryKindIsAnOperator) {
#define KIND(kind, ...) Op::kind,
  for (const OpType op : {SKERRY_OPS(KIND, KIND)}) {
    EXPECT_EQ(OpType(op.name()), op);
    // The readers of models and of training artifacts replace these.
    const bool is_only_read = op.is_any_of(
        {Op::Constant, Op::AdamWOptimizer, Op::SGDOptimizerV2, Op::InplaceClipGradNorm});
    EXPECT_NE(ops::find_definition(op.name()) != nullptr, is_only_read) << op.name();
  }
#undef KIND
}

TEST(Graph, SortsAndPrunes) {
  Graph graph = example();
  std::swap(graph.nodes[0], graph.nodes[2]);
  sort_nodes(graph);
  EXPECT_EQ(to_string(graph), to_string(example()));
  graph.updates.clear();
  prune(graph);
  verify(graph);
  EXPECT_EQ(graph.nodes.size(), 2U);
  EXPECT_EQ(graph.values.size(), 4U);
}

}  // namespace
}  // namespace skerry

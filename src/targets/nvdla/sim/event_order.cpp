#include "targets/nvdla/sim/task.h"

#include <set>

#include "core/base/text.h"

namespace skerry::nvdla::sim {

EventOrder::EventOrder(const DlaNetwork& network, std::span<const GraphEntry> graph,
                       const SimulatedOps& ops)
    : nodes_(graph.size() * moment_count) {
  for (const GraphEntry& entry : graph) engines_.push_back(entry.engine);
  follow_engines(network, graph, ops);
  follow_streams(ops);
  follow_links(graph);
  play();
}

void EventOrder::order(int first, Moment from, int second, Moment to) {
  nodes_[first * moment_count + from].next.push_back(second * moment_count + to);
  ++nodes_[second * moment_count + to].waits;
}

/// Adds the orderings within each engine. An engine holds two ops at once, and may read for the
/// second while it still writes for the first.
void EventOrder::follow_engines(const DlaNetwork& network, std::span<const GraphEntry> graph,
                                const SimulatedOps& ops) {
  for (int e = 0; e < engine_count; ++e) {
    int expected = network.first_ops[e];
    int last = -1, last_but_one = -1, last_reader = -1;
    for (int i = 0; i < std::ssize(graph); ++i) {
      if (index_of(engine(i)) != e) continue;
      require(i == expected,
              "it would hang or run out of order: op {} is not next in the chain of its engine", i);
      expected = graph[i].consumers[e].index;
      order(i, programmed, i, enabled);
      order(i, enabled, i, reading);
      order(i, reading, i, has_read);
      order(i, reading, i, writing);
      order(i, has_read, i, completed);
      order(i, writing, i, completed);
      if (last >= 0) order(last, programmed, i, programmed);
      if (last >= 0) order(last, completed, i, writing);
      if (last_but_one >= 0) order(last_but_one, completed, i, programmed);
      last_but_one = std::exchange(last, i);
      const auto op = static_cast<std::int16_t>(i);
      nodes_[i * moment_count + completed].known.completed[e] = op;
      // An op that reads no memory does not hold up the engine's read channel.
      if (ops[i]->src.is_streamed() && ops[i]->operands.empty()) continue;
      if (last_reader >= 0) order(last_reader, has_read, i, reading);
      last_reader = i;
      nodes_[i * moment_count + has_read].known.has_read[e] = op;
    }
    require(expected == -1, "it would hang: the chain of engine {} leads on to op {}", e, expected);
  }
}

/// Adds the orderings of streamed results. A stream goes to the next engine, and stalls until an op
/// there takes it.
void EventOrder::follow_streams(const SimulatedOps& ops) {
  std::array<int, engine_count> waiting = {-1, -1, -1, -1, -1, -1};
  const auto require_taken = [](int op) {
    require(op < 0, "it would hang: no op takes what op {} streams", op);
  };
  for (int i = 0; i < std::ssize(ops); ++i) {
    const int e = index_of(engine(i));
    if (ops[i]->src.is_streamed()) {
      const int source = std::exchange(waiting[e - 1], -1);
      require(source >= 0, "it would hang: no op streams to op {}", i);
      require(ops[source]->dst.shape() == ops[i]->src.shape(),
              "it would hang: op {} streams {}, but op {} takes {}", source,
              ops[source]->dst.shape(), i, ops[i]->src.shape());
      order(source, writing, i, writing);
      order(i, writing, source, completed);
      order(source, completed, i, completed);
    }
    if (ops[i]->dst.is_streamed()) require_taken(std::exchange(waiting[e], i));
  }
  for (const int op : waiting) require_taken(op);
}

void EventOrder::follow_links(std::span<const GraphEntry> graph) {
  std::vector<int> counts(graph.size());
  const auto follow = [&](int op, const Link& link, int to_engine) {
    if (link.index == -1) return;
    require(link.index >= 0 && link.index < std::ssize(graph) &&
                index_of(engine(link.index)) == to_engine,
            "op {} links to op {}, which is not on engine {}", op, link.index, to_engine);
    constexpr std::array moments = {completed, programmed, enabled, reading, has_read};
    const Event last = engine(op) == DlaEngine::conv ? Event::data_fetched : Event::enabled;
    if (link.event == Event::none || link.event > last) return;
    order(op, moments[static_cast<int>(link.event) - 1], link.index, enabled);
    ++counts[link.index];
  };
  for (int i = 0; i < std::ssize(graph); ++i) {
    for (int e = 0; e < engine_count; ++e) follow(i, graph[i].consumers[e], e);
    follow(i, graph[i].fused_parent, index_of(engine(i)) - 1);
  }
  for (int i = 0; i < std::ssize(graph); ++i) {
    const int count = graph[i].dependency_count;
    require(count == counts[i], "it would {}: op {} waits for {} events, but gets {}",
            count > counts[i] ? "hang" : "race", i, count, counts[i]);
  }
}

void EventOrder::play() {
  std::vector<int> ready;
  for (int i = 0; i < std::ssize(nodes_); ++i) {
    if (nodes_[i].waits == 0) ready.push_back(i);
  }
  for (std::size_t done = 0; done < ready.size(); ++done) {
    const Node& node = nodes_[ready[done]];
    for (const int i : node.next) {
      VectorClock& known = nodes_[i].known;
      for (int e = 0; e < engine_count; ++e) {
        known.has_read[e] = std::max(known.has_read[e], node.known.has_read[e]);
        known.completed[e] = std::max(known.completed[e], node.known.completed[e]);
      }
      if (--nodes_[i].waits == 0) ready.push_back(i);
    }
  }
  if (ready.size() < nodes_.size()) report_cycle();
}

void EventOrder::report_cycle() const {
  // Every moment that is never reached waits for another such moment, so following causes backward
  // must end in a cycle.
  std::vector<int> cause(nodes_.size());
  int node = 0;
  for (int i = static_cast<int>(nodes_.size()) - 1; i >= 0; --i) {
    if (nodes_[i].waits == 0) continue;
    for (const int next : nodes_[i].next) cause[next] = i;
    node = i;
  }
  for (std::size_t steps = 0; steps < nodes_.size(); ++steps) node = cause[node];
  std::set<int> ops = {node / moment_count};
  for (int i = cause[node]; i != node; i = cause[i]) ops.insert(i / moment_count);
  constexpr std::size_t most_named = 8;
  std::vector<std::string> names;
  for (const int op : ops) {
    if (names.size() <= most_named)
      names.push_back(names.size() < most_named ? std::to_string(op) : "...");
  }
  fail("it would hang: ops {} wait for each other", join(names));
}

}  // namespace skerry::nvdla::sim

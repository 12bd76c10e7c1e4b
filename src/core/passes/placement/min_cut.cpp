// A minimum cut is as heavy as a maximum flow, which is found here along shortest paths (Edmonds
// and Karp). What the source can still reach afterwards is its side.
//
// A net must count once, however many of its vertices lie across the cut. So it becomes one edge of
// its weight, with unbounded edges from each vertex to its start, and from its end to each.

#include "core/passes/placement/min_cut.h"

#include <algorithm>
#include <limits>

namespace skerry::passes {
namespace {

constexpr Index unbounded = std::numeric_limits<Index>::max();

class FlowNetwork {
 public:
  explicit FlowNetwork(std::size_t vertices) : leaving_(vertices) {}

  void connect(int from, int to, Index capacity) {
    leaving_[from].push_back(static_cast<int>(edges_.size()));
    edges_.push_back({to, capacity});
    leaving_[to].push_back(static_cast<int>(edges_.size()));
    edges_.push_back({from, 0});
  }

  /// Gives whether `source` can reach each vertex once the flow is greatest.
  std::vector<bool> saturate(int source, int sink) {
    for (std::vector<int> way_in(leaving_.size());;) {
      std::vector<bool> is_reached(leaving_.size());
      is_reached[source] = true;
      std::vector<int> queue = {source};
      for (std::size_t next = 0; next < queue.size() && !is_reached[sink]; ++next) {
        for (const int edge : leaving_[queue[next]]) {
          const auto [to, room] = edges_[edge];
          if (room == 0 || is_reached[to]) continue;
          is_reached[to] = true;
          way_in[to] = edge;
          queue.push_back(to);
        }
      }
      if (!is_reached[sink]) return is_reached;
      Index flow = unbounded;
      for (int at = sink; at != source; at = edges_[way_in[at] ^ 1].to)
        flow = std::min(flow, edges_[way_in[at]].room);
      for (int at = sink; at != source; at = edges_[way_in[at] ^ 1].to) {
        edges_[way_in[at]].room -= flow;
        edges_[way_in[at] ^ 1].room += flow;
      }
    }
  }

 private:
  struct Edge {
    int to;
    Index room;
  };

  std::vector<Edge> edges_;  // An edge at an even position is followed by its reverse
  std::vector<std::vector<int>> leaving_;
};

}  // namespace

std::vector<bool> minimum_cut(int vertices, std::span<const Net> nets, int source, int sink) {
  FlowNetwork network(vertices + 2 * nets.size());
  int start = vertices;
  for (const Net& net : nets) {
    network.connect(start, start + 1, net.weight);
    for (const int vertex : net.vertices) {
      network.connect(vertex, start, unbounded);
      network.connect(start + 1, vertex, unbounded);
    }
    start += 2;
  }
  std::vector<bool> side = network.saturate(source, sink);
  side.resize(vertices);
  return side;
}

}  // namespace skerry::passes

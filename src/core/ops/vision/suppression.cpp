// Keeps the best of the boxes that overlap.

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }

  /// Whether the intersection over the union is above `limit`.
  bool overlaps(const Box& other, float limit) const {
    const Box both{std::max(top, other.top), std::max(left, other.left),
                   std::min(bottom, other.bottom), std::min(right, other.right)};
    return both.bottom > both.top && both.right > both.left &&
           both.area() / (area() + other.area() - both.area()) > limit;
  }
};

struct Candidate {
  float score;
  Index box;

  /// Of equal scores, the earlier box is better.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

/// A score must be above the threshold, as in ONNX's reference code. NaN never is a candidate.
struct NonMaxSuppression final : Operator {
  bool centered;

  explicit NonMaxSuppression(const Attributes& a) : centered(a.flag("center_point_box")) {}

  void infer(Inference& io) const override { io.set(0, DType::i64, {Dim(), 3}); }

  Box box_at(const float* v) const {
    if (centered) return {v[1] - v[3] / 2, v[0] - v[2] / 2, v[1] + v[3] / 2, v[0] + v[2] / 2};
    return {std::min(v[0], v[2]), std::min(v[1], v[3]), std::max(v[0], v[2]), std::max(v[1], v[3])};
  }

  static double setting(const Evaluation& io, int i, double fallback) {
    if (!io.has(i)) return fallback;
    require(io[i].size() == 1, "input {} should hold one number, but is {}", i, type_text(io[i]));
    return to_doubles(io[i])[0];
  }

  Tensors evaluate(const Evaluation& io) const override {
    const Shape& shape = io[1].shape();
    require(shape.size() == 3 && io[0].shape() == Shape{shape[0], shape[2], 4},
            "the boxes should be [batch, count, 4], and the scores [batch, classes, count]");
    const float* boxes = io[0].values<float>().data();
    const float* scores = io[1].values<float>().data();
    const auto most = numeric_cast<Index>(setting(io, 2, 0));
    const auto limit = static_cast<float>(setting(io, 3, 0));
    require(limit >= 0 && limit <= 1, "the overlap threshold should be from 0 to 1, but is {}",
            limit);
    const bool filters = io.has(4);
    const auto least = static_cast<float>(setting(io, 4, 0));

    const Index count = shape[2];
    Ints selected;
    std::vector<Candidate> heap;
    std::vector<Box> kept;
    for (Index row = 0; row * count < io[1].size(); ++row) {
      const Index image = row / shape[1];
      heap.clear();
      kept.clear();
      for (Index i = 0; i < count; ++i) {
        const float score = scores[row * count + i];
        if (filters ? score > least : !std::isnan(score)) heap.push_back({score, i});
      }
      std::make_heap(heap.begin(), heap.end());
      for (; !heap.empty() && std::ssize(kept) < most; heap.pop_back()) {
        check_interrupt();
        std::pop_heap(heap.begin(), heap.end());
        const Box box = box_at(boxes + (image * count + heap.back().box) * 4);
        if (std::ranges::any_of(kept, [&](const Box& b) { return box.overlaps(b, limit); })) {
          continue;
        }
        kept.push_back(box);
        selected.insert(selected.end(), {image, row % shape[1], heap.back().box});
      }
    }
    return {Tensor::of({std::ssize(selected) / 3, 3}, selected)};
  }
};

}  // namespace

Table suppression_table() { return {define<NonMaxSuppression>("NonMaxSuppression", {2, 5})}; }

}  // namespace skerry::ops

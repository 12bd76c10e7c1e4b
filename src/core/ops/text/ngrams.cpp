// TfIdfVectorizer: counts the n-grams of each row that are in a pool.

#include <algorithm>
#include <map>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/ops/table.h"

namespace skerry::ops {
namespace {

struct TfIdfVectorizer final : Operator {
  enum class Mode { tf, idf, tfidf };

  Mode mode;
  Index shortest;
  Index longest;
  Index most_skips;
  Floats weights;  // Of each n-gram in the pool; none if all are 1
  Ints indexes;    // The column of each
  Index columns = 0;
  std::map<std::string, Index, std::less<>> words;  // The token of each, if the pool has strings

  // The pool as a tree, whose root is node 0.
  std::map<std::pair<Index, Index>, Index> children;  // By node and token
  Ints ngram_at = {-1};                               // For each node; negative where none ends

  explicit TfIdfVectorizer(const Attributes& a)
      : mode(Mode(a.choice("mode", {"TF", "IDF", "TFIDF"}))),
        shortest(a.integer("min_gram_length")),
        longest(a.integer("max_gram_length")),
        most_skips(a.integer("max_skip_count")),
        weights(mode == Mode::tf ? Floats() : a.reals("weights")),
        indexes(a.ints("ngram_indexes")) {
    require(shortest > 0 && longest >= shortest && most_skips >= 0,
            "it cannot count n-grams of {} to {} tokens with {} skips", shortest, longest,
            most_skips);
    Ints pool = a.ints("pool_int64s");
    const Strings texts = a.texts("pool_strings");
    require(pool.empty() != texts.empty(),
            "it should have one of 'pool_int64s' and 'pool_strings'");
    for (const std::string& word : texts) {
      pool.push_back(words.try_emplace(word, std::ssize(words)).first->second);
    }
    build_trie(pool, a.ints("ngram_counts"));
    require(weights.empty() || weights.size() == indexes.size(), "it has {} weights for {} n-grams",
            weights.size(), indexes.size());
  }

  void build_trie(const Ints& pool, Ints starts) {
    starts.push_back(std::ssize(pool));
    require(starts[0] >= 0 && std::ranges::is_sorted(starts),
            "'ngram_counts' does not fit the pool");
    for (const Index index : indexes) {
      require(index >= 0 && index < max_elements, "'ngram_indexes' holds {}", index);
      columns = std::max(columns, index + 1);
    }
    Index added = 0;
    for (Index n = 1; n < std::ssize(starts); ++n) {
      require((starts[n] - starts[n - 1]) % n == 0, "the pool does not hold whole {}-grams", n);
      for (Index first = starts[n - 1]; first < starts[n]; first += n) {
        Index node = 0;
        for (const Index token : std::span(pool).subspan(first, n)) {
          node = children.try_emplace({node, token}, std::ssize(ngram_at)).first->second;
          ngram_at.resize(children.size() + 1, -1);
        }
        require(added < std::ssize(indexes), "'ngram_indexes' is too short for the pool");
        require(ngram_at[node] < 0, "the pool holds a {}-gram twice", n);
        ngram_at[node] = added++;
      }
    }
  }

  Dims result(Dims x) const {
    require(x.size() == 1 || x.size() == 2, "the input should have 1 or 2 axes, but has {}",
            x.size());
    x.back() = columns;
    return x;
  }

  void infer(Inference& io) const override {
    io.set_dtype(0, DType::f32);
    io.set(0, DType::f32, result(io.dims(0)));
  }

  Ints tokens_of(const Tensor& x) const {
    if (words.empty()) {
      require(is_integer(x.dtype()), "the pool holds integers, but the input is {}", x.dtype());
      return to_ints(x);
    }
    Ints tokens;
    for (const std::string_view text : x.values<std::string_view>()) {
      const auto word = words.find(text);
      tokens.push_back(word == words.end() ? -1 : word->second);
    }
    return tokens;
  }

  void count(std::span<const Index> row, Ints& counts) const {
    const Index size = std::ssize(row);
    for (Index skips = 0; skips <= std::min(most_skips, size); ++skips) {
      // Skips make no new 1-grams.
      const Index least = skips == 0 ? shortest : std::max<Index>(shortest, 2);
      for (Index first = 0; first < size; ++first) {
        check_interrupt();
        for (Index n = 1, at = first, node = 0; n <= longest && at < size; ++n, at += skips + 1) {
          const auto child = children.find({node, row[at]});
          if (child == children.end()) break;
          node = child->second;
          if (n >= least && ngram_at[node] >= 0) ++counts[ngram_at[node]];
        }
      }
    }
  }

  Tensors evaluate(const Evaluation& io) const override {
    Tensor y = Tensor::zeros(DType::f32, to_shape(result(to_dims(io[0].shape()))));
    const Ints tokens = tokens_of(io[0]);
    const Index size = io[0].shape().back();
    for (Index row = 0; row * size < std::ssize(tokens); ++row) {
      Ints counts(indexes.size());
      count(std::span(tokens).subspan(row * size, size), counts);
      for (std::size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] == 0) continue;
        float& out = y.values<float>()[row * columns + indexes[i]];
        const float weight = weights.empty() ? 1 : weights[i];
        out = mode == Mode::idf ? weight : out + weight * static_cast<float>(counts[i]);
      }
    }
    return {y};
  }
};

}  // namespace

Table ngrams_table() { return {define<TfIdfVectorizer>("TfIdfVectorizer", {1})}; }

}  // namespace skerry::ops

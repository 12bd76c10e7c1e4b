#pragma once

// A layer whose tensors are larger than L2 spends much of its time waiting for them. A chain of
// such steps instead runs a band of lines at a time, each step as far as the next one needs, so
// that the tensors between them are never whole. Each is only a small buffer that slides down the
// image. This is the line buffering of Ragan-Kelley et al., "Halide" (2013).
//
// Each thread takes one stripe of the last step's lines through the whole chain, and computes again
// the inner lines that its windows share with the stripe above. A kernel gives a line the same bits
// however its lines are cut up, so a chain changes no result.

#include "core/backend/binding.h"

namespace skerry {

class ThreadPool;

class Chain {
 public:
  static constexpr int most_links = 24;
  static constexpr int most_inputs = 32;

  /// One step. Only the last one's output is read outside the chain.
  struct Link {
    struct Read {
      int input;
      int from;  ///< The earlier link whose output it is
    };

    std::shared_ptr<const Slicing> slicing;
    std::vector<Read> reads;
  };

  /// Bands are as tall as leaves `room` bytes enough for the inner tensors, if a slice does.
  Chain(std::vector<Link> links, Index room, int threads);

  int size() const { return static_cast<int>(links_.size()); }

  /// The bytes of inner tensors that a thread uses at a time.
  Index footprint() const { return footprint_; }

  /// Of the inner bytes, the share that is computed twice, or moved within a buffer.
  double extra_share() const;

  Index scratch_bytes() const { return stripe_bytes_ * threads_; }

  /// `frames` has one for each link, in which the inner tensors and the scratch memory are left
  /// out. If there are `seconds`, each link's time is added to its own.
  void run(ThreadPool& pool, std::span<const Frame> frames, Location scratch,
           std::span<double> seconds) const;

 private:
  /// Slices from `begin` to before `end`, of one link.
  struct Call {
    int link;
    Index begin;
    Index end;
    Index base;  // The byte of the link's output that its buffer then starts with
    Index kept;  // The bytes from there on that must first move there
  };

  /// What a link's readers will still read, from the slices in `next` on: its first byte.
  Index first_needed(int link, std::span<const Index> next) const;

  std::vector<Call> plan_stripe(Index begin, Index end, Index band);
  void run_stripe(std::span<const Call> calls, std::span<const Frame> frames, Location memory,
                  std::span<double> seconds) const;

  std::vector<Link> links_;
  int threads_;
  std::vector<std::vector<Call>> stripes_;
  std::vector<Index> sizes_;    // Of each link's buffer
  std::vector<Index> offsets_;  // And where it starts in a thread's memory, after the scratch
  Index stripe_bytes_ = 0;
  Index footprint_ = 0;
  Index inner_bytes_ = 0;
  Index written_bytes_ = 0;
};

}  // namespace skerry

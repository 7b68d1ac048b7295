#pragma once

#include <startile/tasks/radio/detail/rounds.hpp>

namespace startile::radio::detail {

/// Where the samples of each bucket lie.
class Directory {
 public:
  /// Some of a task's samples, which follow one another in the task and in their holder.
  struct Span {
    int rank = 0;
    int chunk = 0;   ///< If the rank is this one.
    Index from = 0;  ///< In that chunk.
    Index at = 0;    ///< In the task.
    Index count = 0;
  };

  /// Takes each of this rank's chunks' buckets, with `first` their place in the chunk. Collective among
  /// `ranks`, which are all or this one alone.
  Directory(const Ranks& ranks, int own_rank, const std::vector<std::vector<Slice>>& chunks);

  [[nodiscard]] const std::vector<Slice>& buckets() const { return buckets_; }
  [[nodiscard]] std::vector<Span> spans(const GriddingTask& task) const;

 private:
  struct Holding {
    Index bucket = 0;
    Span span;  ///< With `at` its place in the bucket.
  };
  std::vector<Holding> holdings_;
  std::vector<Slice> buckets_;
};

}  // namespace startile::radio::detail

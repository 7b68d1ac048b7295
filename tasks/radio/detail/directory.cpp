#include <algorithm>
#include <startile/tasks/radio/detail/directory.hpp>

namespace startile::radio::detail {

Directory::Directory(const Ranks& ranks, int own_rank, const std::vector<std::vector<Slice>>& chunks) {
  const auto by_bucket = [](const Holding& a, const Holding& b) { return a.bucket < b.bucket; };
  const auto totals = [](const std::vector<Holding>& holdings) {
    std::vector<Slice> buckets;
    for (const Holding& holding : holdings) {
      if (buckets.empty() || buckets.back().bucket() != holding.bucket) {
        buckets.push_back({static_cast<int>(holding.bucket >> 32), static_cast<int>(holding.bucket & 0x7fffffff)});
      }
      buckets.back().count += holding.span.count;
    }
    return buckets;
  };
  std::vector<Holding> own;
  for (int chunk = 0; chunk < std::ssize(chunks); ++chunk) {
    for (const Slice& slice : chunks[chunk])
      own.push_back({slice.bucket(), {own_rank, chunk, slice.first, 0, slice.count}});
  }
  std::stable_sort(own.begin(), own.end(), by_bucket);

  const std::vector<std::vector<Slice>> all = ranks.all_gather(totals(own));
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (rank == ranks.rank()) {
      holdings_.insert(holdings_.end(), own.begin(), own.end());
      continue;
    }
    for (const Slice& slice : all[rank]) holdings_.push_back({slice.bucket(), {rank, 0, 0, 0, slice.count}});
  }
  if (ranks.size() > 1) std::stable_sort(holdings_.begin(), holdings_.end(), by_bucket);
  for (std::size_t h = 1; h < holdings_.size(); ++h) {
    const Holding& before = holdings_[h - 1];
    if (before.bucket == holdings_[h].bucket) holdings_[h].span.at = before.span.at + before.span.count;
  }
  buckets_ = totals(holdings_);
}

std::vector<Directory::Span> Directory::spans(const GriddingTask& task) const {
  std::vector<Span> spans;
  Index at = 0;
  for (const Slice& slice : task.slices) {
    auto holding = std::partition_point(holdings_.begin(), holdings_.end(), [&](const Holding& h) {
      return h.bucket != slice.bucket() ? h.bucket < slice.bucket() : h.span.at + h.span.count <= slice.first;
    });
    for (Index next = slice.first; next < slice.first + slice.count; ++holding) {
      const Span& held = holding->span;
      const Index count = std::min(held.at + held.count, slice.first + slice.count) - next;
      spans.push_back({held.rank, held.chunk, held.from + next - held.at, at, count});
      at += count;
      next += count;
    }
  }
  return spans;
}

}  // namespace startile::radio::detail

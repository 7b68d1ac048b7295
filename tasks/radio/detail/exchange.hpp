// Samples are sorted chunk by chunk, on the rank that read them. This brings each gridding task its own, from any chunk
// on any rank, and takes degridded values back. All ranks make the same calls in the same order.
#pragma once

#include <startile/tasks/radio/detail/directory.hpp>
#include <startile/tasks/radio/detail/routing.hpp>

namespace startile::radio::detail {

template <class T>
class Exchange {
 public:
  using Complex = std::complex<T>;
  using Spans = std::vector<Directory::Span>;

  Exchange(Graph& graph, const Plan& plan)
      : graph_(graph), plan_(plan), me_(plan.own_rank(graph)), home_(plan.home_of(me_).group) {}

  /// A task whose samples are all in one chunk of its own rank reads them in place.
  [[nodiscard]] bool is_in_place(const Spans& spans, const Site& site) const {
    return site.rank == me_ && std::all_of(spans.begin(), spans.end(), [&](const Directory::Span& span) {
             return span.rank == me_ && span.chunk == spans[0].chunk;
           });
  }

  /// The task's input on the site's rank, and nothing elsewhere.
  template <class E>
  Tile<const E> fetch(const Spans& spans, const Site& site, const std::vector<Tile<E>>& chunks) {
    const Channel links = plan_.links(graph_, std::ssize(plan_.ranks));
    if (is_in_place(spans, site)) return chunks[spans[0].chunk];
    Routing<T, E> routing;
    if (site.rank != me_) {
      for (const Directory::Span& span : spans) {
        if (span.rank == me_) routing.add(span.chunk, chunks[span.chunk], span.from, routing.elements(), span.count);
      }
      send(routing, home_, site.rank, links, me_);
      return {};
    }
    std::map<int, Message<E>> messages = receive_all<E>(spans, links);
    for (const Directory::Span& span : spans) {
      if (span.rank == me_) {
        routing.add(span.chunk, chunks[span.chunk], span.from, span.at, span.count);
      } else {
        Message<E>& message = messages[span.rank];
        routing.add(-1 - span.rank, message.tile, std::exchange(message.next, message.next + span.count), span.at,
                    span.count);
      }
    }
    const Tile<E> own = graph_.tile_on<E>(site.group, {routing.elements()});
    routing.submit(graph_, site.group, own);
    return own;
  }

  /// `values` is a degridding task's result, on the site's rank. Each chunk's part waits for `add_returned`.
  void give_back(const Spans& spans, const Site& site, const Tile<const Complex>& values) {
    const Channel links = plan_.links(graph_, std::ssize(plan_.ranks));
    const Index key = ++tasks_returned_;
    if (site.rank == me_) {
      std::map<int, Routing<T, Complex>> messages;
      for (const Directory::Span& span : spans) {
        if (span.rank == me_) {
          returned_[span.chunk].add(key, values, span.at, span.from, span.count);
        } else {
          messages[span.rank].add(key, values, span.at, messages[span.rank].elements(), span.count);
        }
      }
      waiting_ += values.size();
      for (auto& [rank, routing] : messages) send(routing, site.group, rank, links, rank);
      return;
    }
    Index count = 0;
    for (const Directory::Span& span : spans) count += span.rank == me_ ? span.count : 0;
    if (count == 0) return;
    Message<Complex> message{graph_.tile_on<Complex>(0, {count})};
    graph_.receive(message.tile, site.rank, links, me_);
    waiting_ += count;
    for (const Directory::Span& span : spans) {
      if (span.rank != me_) continue;
      returned_[span.chunk].add(key, message.tile, std::exchange(message.next, message.next + span.count), span.from,
                                span.count);
    }
  }

  /// The values that are held for `add_returned`.
  [[nodiscard]] Index waiting() const { return waiting_; }

  /// Calls `add(chunk, routing)` for each chunk that has values waiting.
  template <class Add>
  void add_returned(Add add) {
    for (auto& [chunk, routing] : returned_) add(chunk, routing);
    returned_.clear();
    waiting_ = 0;
  }

 private:
  template <class E>
  struct Message {
    Tile<E> tile;
    Index next = 0;
  };

  template <class E>
  void send(Routing<T, E>& routing, int group, int to, const Channel& links, int index) {
    if (routing.elements() == 0) return;
    const Tile<E> message = graph_.tile_on<E>(0, {routing.elements()});
    routing.submit(graph_, group, message);
    graph_.send(message, to, links, index);
  }

  template <class E>
  std::map<int, Message<E>> receive_all(const Spans& spans, const Channel& links) {
    std::map<int, Index> counts;
    for (const Directory::Span& span : spans) {
      if (span.rank != me_) counts[span.rank] += span.count;
    }
    std::map<int, Message<E>> messages;
    for (const auto& [rank, count] : counts) {
      messages[rank].tile = graph_.tile_on<E>(0, {count});
      graph_.receive(messages[rank].tile, rank, links, rank);
    }
    return messages;
  }

  Graph& graph_;
  const Plan& plan_;
  int me_;
  int home_;  ///< The group that packs this rank's messages.
  std::map<int, Routing<T, Complex>> returned_;
  Index tasks_returned_ = 0;
  Index waiting_ = 0;
};

}  // namespace startile::radio::detail

// Ready tasks wait in one pool, and each group of workers takes those that it is relatively best at, as in HeteroPrio
// (Beaumont, Eyraud-Dubois and Kumar). Three things are added:
// - Costs include the copies that a task needs now, so work follows its data.
// - A running task cannot be taken back, so a worker declines one that would outlast what faster workers have left.
// - An accelerator is two engines, its kernels and its link. It claims tasks just in time to keep both busy.
#include <algorithm>
#include <cmath>
#include <deque>
#include <list>
#include <set>
#include <startile/runtime/detail/scheduling/affinity.hpp>
#include <unordered_map>
#include <utility>

namespace startile::detail {

using scheduling::Cost;

namespace {

/// The work that an engine should have in hand, which must cover the delays of a polling driver.
constexpr double lookahead = 1e-3;
constexpr double long_kernel = 5 * lookahead;
/// Uploads stop this far ahead of the kernels, since what has arrived holds the device's memory.
constexpr double most_fetched_ahead = 0.1;
/// A slow worker's task may take this much longer than predicted without becoming the tail.
constexpr double tail_margin = 1.3;
/// A task fills an idle engine if it needs less than this share of its time on the other.
constexpr double filler_share = 1.0 / 3;
constexpr int most_tried = 64;

double link_of(const Cost& cost) { return std::max(cost.fetch, cost.deliver); }
bool is_link_bound(const Cost& cost) { return link_of(cost) > cost.kernel; }

struct Entry;

struct Place {
  int priority = 0;
  int advantage = 0;
  Index number = 0;
  Entry* entry = nullptr;

  bool operator<(const Place& other) const {
    return std::tie(other.priority, other.advantage, number) < std::tie(priority, advantage, other.number);
  }
};

struct Entry {
  struct Option {
    Cost cost;
    double seconds = HUGE_VAL;  ///< That it takes of a worker's time.
    Place place;
  };
  scheduling::Task* task = nullptr;
  std::vector<Option> on;  ///< By group.
  bool is_arriving = false;
};

struct Group {
  std::vector<int> workers;
  std::array<std::set<Place>, 2> pool;  ///< The second is of an accelerator's link-bound tasks.
  Cost pooled;                          ///< For the cores, all is counted as kernels.

  // An accelerator's.
  std::set<Place> claimed;
  std::list<Entry*> arriving;
  double claimed_kernels = 0;
  double awaited_kernels = 0;  ///< The part of those that is link-bound and has not arrived.
  double claimed_fetches = 0;
  double arriving_fetches = 0;
  double delivered_at = 0;
};

struct Running {
  std::deque<double> seconds;
  double since = 0;

  [[nodiscard]] double left(double now) const {
    double sum = seconds.empty() ? 0 : -std::min(now - since, seconds.front());
    for (const double each : seconds) sum += each;
    return sum;
  }
};

class Affinity final : public scheduling::Policy {
 public:
  explicit Affinity(const std::vector<scheduling::Worker>& workers) : workers_(workers), running_(workers.size()) {
    for (int w = 0; w < std::ssize(workers); ++w) {
      groups_.resize(std::max<std::size_t>(groups_.size(), workers[w].group + 1));
      groups_[workers[w].group].workers.push_back(w);
    }
  }

  void push(scheduling::Task& task, double now) override {
    Entry& entry = entries_[&task] = {&task, std::vector<Entry::Option>(groups_.size())};
    for (int g = 0; g < std::ssize(groups_); ++g) {
      if (std::isinf(task.seconds(groups_[g].workers[0]))) continue;
      const Cost& cost = entry.on[g].cost = task.cost(groups_[g].workers[0]);
      entry.on[g].seconds = std::max(1e-7, g == 0 ? cost.kernel + cost.fetch : std::max(cost.kernel, link_of(cost)));
    }
    for (int g = 0; g < std::ssize(groups_); ++g) {
      Entry::Option& own = entry.on[g];
      if (std::isinf(own.seconds)) continue;
      double elsewhere = HUGE_VAL;
      for (const Entry::Option& other : entry.on)
        elsewhere = std::min(elsewhere, &other == &own ? HUGE_VAL : other.seconds);
      // Half octaves, so that like tasks keep their order.
      const auto advantage = static_cast<int>(std::lround(std::min(2 * std::log2(elsewhere / own.seconds), 1e3)));
      own.place = {task.priority(), advantage, task.number(), &entry};
      if (g > 0 && std::isinf(elsewhere)) return claim(entry, g, now);
      pool_of(entry, g).insert(own.place);
      count_pooled(entry, g, 1);
    }
  }

  scheduling::Task* pop(int worker, double now) override {
    for (bool is_fed = true; std::exchange(is_fed, false);) {
      for (int g = 1; g < std::ssize(groups_); ++g) is_fed = feed(g, now) || is_fed;
    }
    const int g = workers_[worker].group;
    Running& running = running_[worker];
    Entry* entry = g == 0 ? best_in(groups_[0].pool[0], 0, now) : take_claimed(g, running, now);
    if (entry == nullptr) return nullptr;
    if (g == 0) leave_pools(*entry);
    if (running.seconds.empty()) running.since = now;
    running.seconds.push_back(g == 0 ? entry->on[0].seconds : entry->on[g].cost.kernel);
    scheduling::Task* task = entry->task;
    entries_.erase(task);
    return task;
  }

  void done(scheduling::Task&, int worker, double now) override {
    running_[worker].seconds.pop_front();
    running_[worker].since = now;
  }

 private:
  std::set<Place>& pool_of(const Entry& entry, int g) {
    return groups_[g].pool[g > 0 && is_link_bound(entry.on[g].cost) ? 1 : 0];
  }

  void count_pooled(const Entry& entry, int g, double sign) {
    const Cost cost = g == 0 ? Cost{entry.on[0].seconds} : entry.on[g].cost;
    Cost& sum = groups_[g].pooled;
    sum = {sum.kernel + sign * cost.kernel, sum.fetch + sign * cost.fetch, sum.deliver + sign * cost.deliver};
  }

  void leave_pools(const Entry& entry) {
    for (int g = 0; g < std::ssize(groups_); ++g) {
      if (std::isinf(entry.on[g].seconds)) continue;
      pool_of(entry, g).erase(entry.on[g].place);
      count_pooled(entry, g, -1);
    }
  }

  /// Until a worker of this group could start on something new.
  [[nodiscard]] double backlog(int g, double now) const {
    const Group& group = groups_[g];
    double soonest = HUGE_VAL;
    for (const int worker : group.workers) soonest = std::min(soonest, running_[worker].left(now));
    return std::max({soonest + group.claimed_kernels, group.arriving_fetches, group.delivered_at - now});
  }

  /// Whether it would end before a faster group had nothing left. With `is_helped`, all workers go on taking from the
  /// pool meanwhile; otherwise only that group does. The fastest group for a task never declines it.
  [[nodiscard]] bool accepts(const Entry& entry, int g, double now, bool is_helped) const {
    const double own = entry.on[g].seconds;
    const auto pools_per_second = [&](int h) {
      if (std::isinf(entry.on[h].seconds)) return 0.0;
      const Cost& pooled = groups_[h].pooled;
      return static_cast<double>(groups_[h].workers.size()) / std::max({pooled.kernel, link_of(pooled), 1e-9});
    };
    double all = 0;
    double faster = 0;
    for (int h = 0; h < std::ssize(groups_); ++h) {
      all += pools_per_second(h);
      faster += entry.on[h].seconds < own ? pools_per_second(h) : 0;
    }
    for (int h = 0; h < std::ssize(groups_); ++h) {
      if (entry.on[h].seconds >= own) continue;
      const double rest = std::max(1 / (is_helped ? all : faster) + entry.task->seconds_to_come(), entry.on[h].seconds);
      if ((g > 0 ? backlog(g, now) : 0) + tail_margin * own > backlog(h, now) + rest) return false;
    }
    return true;
  }

  /// If all are declined, a faster group takes them in time.
  [[nodiscard]] Entry* best_in(const std::set<Place>& pool, int g, double now) const {
    Entry* shortest = nullptr;
    int tried = 0;
    for (auto at = pool.begin(); at != pool.end() && tried++ < most_tried; ++at) {
      if (accepts(*at->entry, g, now, true)) return at->entry;
      if (shortest == nullptr || at->entry->on[g].seconds < shortest->on[g].seconds) shortest = at->entry;
    }
    // With nothing shorter to take, this group's help ends if it declines.
    return shortest != nullptr && accepts(*shortest, g, now, false) ? shortest : nullptr;
  }

  void claim(Entry& entry, int g, double now) {
    Group& group = groups_[g];
    const Cost& cost = entry.on[g].cost;
    // Short kernels go first, since their results can then leave behind the long ones.
    Place& place = entry.on[g].place;
    place.advantage = cost.kernel < long_kernel ? 1 : 0;
    group.claimed.insert(place);
    group.claimed_kernels += cost.kernel;
    group.claimed_fetches += cost.fetch;
    if (cost.deliver > 0) group.delivered_at = std::max(group.delivered_at, now) + cost.deliver;
    if (cost.fetch > 0) {
      entry.is_arriving = true;
      group.arriving.push_back(&entry);
      group.arriving_fetches += cost.fetch;
      if (is_link_bound(cost)) group.awaited_kernels += cost.kernel;
    }
    entry.task->prefetch(group.workers[0]);
  }

  void mark_arrived(Entry& entry, int g) {
    if (!std::exchange(entry.is_arriving, false)) return;
    Group& group = groups_[g];
    const Cost& cost = entry.on[g].cost;
    group.arriving.erase(std::ranges::find(group.arriving, &entry));
    group.arriving_fetches -= cost.fetch;
    if (is_link_bound(cost)) group.awaited_kernels -= cost.kernel;
  }

  bool has_arrived(Entry& entry, int g) {
    if (entry.is_arriving && entry.task->cost(groups_[g].workers[0]).fetch == 0) mark_arrived(entry, g);
    return !entry.is_arriving;
  }

  /// Claims one task for an accelerator, if an engine is about to run dry.
  bool feed(int g, double now) {
    Group& group = groups_[g];
    while (!group.arriving.empty() && has_arrived(*group.arriving.front(), g)) {
    }
    std::array best{best_in(group.pool[0], g, now), best_in(group.pool[1], g, now)};
    if (best[0] == nullptr || (best[1] != nullptr && best[1]->on[g].place < best[0]->on[g].place))
      std::swap(best[0], best[1]);
    for (Entry* entry : best) {
      if (entry == nullptr) continue;
      const Cost& cost = entry->on[g].cost;
      if (entry != best[0] && std::min(cost.kernel, link_of(cost)) > filler_share * entry->on[g].seconds) continue;
      const double kernels = running_[group.workers[0]].left(now) + group.claimed_kernels - group.awaited_kernels;
      const bool link_has_room = (group.arriving.size() < 2 || group.arriving_fetches < lookahead) &&
                                 group.delivered_at - now < lookahead + cost.fetch + cost.deliver &&
                                 group.claimed_fetches < most_fetched_ahead;
      if (is_link_bound(cost) ? !link_has_room : kernels > lookahead + 1.5 * cost.fetch) continue;
      leave_pools(*entry);
      claim(*entry, g, now);
      return true;
    }
    return false;
  }

  /// The choice is left open while a long kernel runs. A task that still lacks its data would hold up those behind it.
  Entry* take_claimed(int g, const Running& running, double now) {
    Group& group = groups_[g];
    if (group.claimed.empty() || running.left(now) > lookahead) return nullptr;
    Entry* chosen = nullptr;
    for (const Place& place : group.claimed) {
      if (place.entry->is_arriving && (place.entry != group.claimed.begin()->entry || !has_arrived(*place.entry, g)))
        continue;
      chosen = place.entry;
      break;
    }
    if (chosen == nullptr && !running.seconds.empty()) return nullptr;
    if (chosen == nullptr) chosen = group.arriving.front();
    mark_arrived(*chosen, g);
    group.claimed.erase(chosen->on[g].place);
    group.claimed_kernels -= chosen->on[g].cost.kernel;
    group.claimed_fetches -= chosen->on[g].cost.fetch;
    return chosen;
  }

  std::vector<scheduling::Worker> workers_;
  std::vector<Running> running_;
  std::vector<Group> groups_;
  std::unordered_map<scheduling::Task*, Entry> entries_;
};

}  // namespace

std::unique_ptr<scheduling::Policy> affinity_policy(const std::vector<scheduling::Worker>& workers) {
  return std::make_unique<Affinity>(workers);
}

}  // namespace startile::detail

// A job of each domain, each with a graph and a submitting thread of its own.
#include <future>
#include <startile/apps/cli/workloads/workload.hpp>

namespace startile::bench {

namespace {

struct Member {
  Workload workload;
  Index eighths;  ///< Of the memory.
};

Forecast forecast_of(const std::vector<Member>& members, const Machine& machine, double scale, Index tile) {
  Forecast all;
  Index memory_bytes = 0;
  for (const Member& member : members) {
    const Forecast own = member.workload.forecast(machine, scale, tile);
    all.add(own);
    memory_bytes += own.memory_bytes;
  }
  all.memory_bytes = memory_bytes;
  return all;
}

Trial prepare(const std::vector<Member>& members, Session& session, double scale, Index tile) {
  std::vector<Trial> trials;
  trials.reserve(members.size());
  for (const Member& member : members) trials.push_back(member.workload.prepare(session, scale, tile));
  const auto submit = [=, &session](Graph& whole) {
    whole.expect(whole.plan([&](const Machine& machine) { return forecast_of(members, machine, scale, tile); }));
    std::vector<std::unique_ptr<Graph>> graphs;
    graphs.reserve(members.size());
    for (const Member& member : members) {
      graphs.push_back(std::make_unique<Graph>(
          session,
          GraphOptions{.memory_bytes = whole.own_rank().memory_bytes / 8 * member.eighths, .part_of = &whole}));
    }
    std::vector<std::future<void>> jobs;
    jobs.reserve(trials.size());
    for (std::size_t n = 0; n < trials.size(); ++n) {
      jobs.push_back(std::async(std::launch::async, [&, n] {
        trials[n].submit(*graphs[n]);
        graphs[n]->finish();
      }));
    }
    for (std::future<void>& job : jobs) job.get();
  };
  const auto error = [=] {
    double worst = 0;
    for (std::size_t n = 0; n < trials.size(); ++n)
      worst = std::max(worst, trials[n].error() / members[n].workload.tolerance);
    return worst;
  };
  return {static_cast<double>(trials.size()), submit, error};
}

}  // namespace

Workload mixed(const std::vector<Workload>& all, const std::vector<MixedMember>& chosen) {
  std::vector<Member> members;
  std::string names;
  for (const MixedMember& member : chosen) {
    members.push_back({*std::ranges::find(all, member.workload, &Workload::name), member.eighths});
    names += (names.empty() ? "" : members.size() < chosen.size() ? ", " : " and ") + member.workload;
  }
  return {"mixed",
          names + ", submitted together",
          "job/s",
          1,
          [members](Session& session, double scale, Index tile) { return prepare(members, session, scale, tile); },
          [members](const Machine& machine, double scale, Index tile) {
            return forecast_of(members, machine, scale, tile);
          }};
}

}  // namespace startile::bench

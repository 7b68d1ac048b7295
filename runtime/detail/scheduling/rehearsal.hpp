// Times what one rank of a machine that is not here does to submit a job. Its tasks go through the local StarPU,
// but do nothing, and every other rank is taken to say what this one does.
#pragma once

#include <startile/runtime/graph.hpp>

namespace startile::detail {

class Rehearsal {
 public:
  /// `shaping` starts the names of the tasks that must run all the same, because the graph waits for what they find.
  Rehearsal(Session& session, Machine machine, std::vector<std::string> shaping);

  struct Result {
    double seconds = 0;  ///< That the submitting thread was on a core.
    Index tasks = 0;     ///< With the transfers.
  };
  /// Rank 0, which also plans, must come before any other.
  Result play(int rank, const std::function<void(Graph&)>& job);

  const Machine machine;
  const std::vector<std::string> shaping;

 private:
  Session& session_;
  std::shared_ptr<std::vector<std::string>> script_;
};

}  // namespace startile::detail

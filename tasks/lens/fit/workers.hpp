// Runs the codelets of a fit on all ranks' workers, at the bidding of rank 0.
#pragma once

#include <startile/runtime/graph.hpp>
#include <startile/tasks/lens/fit/tables.hpp>

namespace startile::lens::detail {

/// One codelet for some models. Every list of rows has the same number of values for each model.
struct Order {
  enum class Kind { stop, scores, peaks, chains };
  Kind kind = Kind::stop;
  ScoreModels::Args scores = {};  ///< Only the arguments of the order's kind count.
  FindPeaks::Args peaks = {};
  AdvanceChains::Args chains = {};
  std::vector<double> rows = {};  ///< Values or records.
  std::vector<double> metric = {};
  std::vector<double> chances = {};

  template <class Visit>
  void fields(Visit&& visit) {
    visit(kind, scores, peaks, chains, rows, metric, chances);
  }
};

/// The outputs of a codelet, model after model.
struct Delivery {
  std::vector<double> rows;
  std::vector<double> curvatures;
  std::vector<ImageScore> images;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(rows, curvatures, images);
  }
};

/// Returns the arguments for a number of models, with the workspace that the codelet needs.
ScoreModels::Args score_args(const FitTables& tables, Index models, bool with_gradient, bool with_images);
FindPeaks::Args peak_args(const FitTables& tables, Index models, const FitMethod& method);
AdvanceChains::Args chain_args(const FitTables& tables, Index models);

/// Returns the scores that ScoreModels delivered.
std::vector<Score> scores_from(const ScoreModels::Args& args, const Delivery& delivery);

class FitWorkers {
 public:
  /// `tile` is the number of models in a task, or 0. Collective.
  FitWorkers(Graph& graph, const FitTables& tables, Index tile);

  /// Calls `lead` on rank 0, while the other ranks carry out its orders. Collective.
  void follow(const std::function<void()>& lead);
  /// Carries out an order on all ranks, and waits for it. Only `lead` may call it.
  Delivery carry_out(const Order& order);

 private:
  /// Workers that take a run of the models.
  struct Site {
    int rank = 0;
    int group = 0;
    double rate = 0;
  };

  Delivery take_part(const Order& order);
  template <class C>
  void for_each_tile(const typename C::Args& all, const auto& submit);
  template <class T>
  Tile<T> rows_for(std::vector<T>& own, Index width, const Box& models);
  void submit_own(const Order& order, Delivery& own);

  Graph& graph_;
  Index tile_;
  std::vector<Site> sites_;
  Tile<char> tables_;
  Index own_first_ = 0;  ///< This rank's first model in the present order.
  Index own_count_ = 0;
};

}  // namespace startile::lens::detail

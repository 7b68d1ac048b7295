/// @file
/// How likely some observed images are under a model, and the parameters and priors of a fit to them.
#pragma once

#include <startile/tasks/lens/family.hpp>
#include <startile/tasks/lens/images.hpp>

namespace startile::lens {

/// The most images, images of one system, and parameters that a likelihood may have.
inline constexpr Index max_fit_images = 100'000;
inline constexpr Index max_system_images = 1000;
inline constexpr Index max_parameters = 500;

/// Observed images, and the rule by which they judge a model.
struct Observations {
  std::vector<System> systems;  ///< Each system needs two images or more.
  /// Lenstool's `forme`: −1, −2 or −10 in the image plane, and 0, 4 or 7 in the source plane.
  int forme = -1;
  double sigpos_arcsec = 0.2;  ///< The error of an image's position on each axis.
  /// For `forme` −10, the variance of each image's position in arcsec², system after system.
  std::vector<double> variances = {};
  /// If true, a model that predicts one image where two are observed has a likelihood of 0.
  bool is_distinct = false;
  std::vector<std::string> names = {};  ///< For messages, a name for each image, or none.
};

/// Returns whether `Observations::forme` may have this value.
bool is_known_forme(int forme);

/// A parameter's prior. It is cut to the values that are physical.
struct Prior {
  enum class Kind { flat, gaussian };
  Kind kind = Kind::flat;
  double a = 0;  ///< One bound of a flat prior, or the mean of a Gaussian.
  double b = 0;  ///< The other bound, or the standard deviation.
};

struct Parameter {
  std::string name;  ///< For messages.
  Variable variable;
  Prior prior;
  std::vector<std::size_t> systems = {};  ///< For a redshift, the indices of the systems that have it.
};

/// A model, the parameters in which it may vary, and the images that judge it.
struct FitProblem {
  ScaledModel lens;
  Observations observed;
  std::vector<Parameter> parameters = {};

  /// Returns the models that the parameters span.
  [[nodiscard]] ModelFamily family() const;
};

/// The values that a parameter can take.
struct Bounds {
  double least = 0;
  double most = 0;
  bool wraps = false;  ///< True for an angle whose flat prior spans 180°, so that both bounds are the same model.
};

/// Returns the bounds of a parameter's prior, once that is cut to what is physical and to eight standard deviations.
/// Throws InputError if no value is left.
Bounds bounds_of(const FitProblem& problem, std::size_t parameter);

/// What a model gives for one observed image.
struct ImageFit {
  double chi2 = 0;
  /// From the observed image to the predicted one. It is NaN for a lost image, and for a `forme` in the source plane.
  Offset miss;
  Offset source_offset;  ///< From the system's source to the place to which this image's ray leads.
  bool is_lost = false;
  Index shares_with = -1;  ///< Another observed image that has the same predicted image, or −1.
  /// False if the model has no image there, so that `miss` leads to the fold at which the ray comes nearest to its
  /// source.
  bool is_exact = false;
};

/// What a model gives for all observed images.
struct Score {
  double chi2 = 0;           ///< NaN if an image is lost.
  double ln_likelihood = 0;  ///< −∞ if an image is lost.
  /// The derivatives of `ln_likelihood` by the parameters, if they were asked for. They are NaN if an image is lost.
  std::vector<double> gradient = {};
  std::vector<ImageFit> images = {};  ///< If they were asked for, system after system.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(chi2, ln_likelihood, gradient, images);
  }
};

struct ScoreRequest {
  bool with_gradient = false;
  bool with_images = false;
  Index tile = 0;  ///< The number of models in a task, or 0 to size the tasks from the performance models.
};

/// Computes the likelihood of many sets of a problem's parameters.
class LikelihoodJob : public StagedJob {
 public:
  /// `values` has a row for each set, and a column for each parameter. The values need not be within their priors, and
  /// those that are not physical have a likelihood of 0.
  LikelihoodJob(const FitProblem& problem, In<double> values, ScoreRequest request = {});

  /// Returns a score for each row, on every rank. Collective, and waits for its tasks.
  std::vector<Score> run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// Computes the likelihoods of models that have no free parameter.
class ScoreJob : public StagedJob {
 public:
  /// `observed` has an element for each model, since the sources' redshifts may differ. A model that has a system in
  /// front of all its halos loses that system's images.
  ScoreJob(std::span<const Model> models, std::span<const Observations> observed, bool with_images = false);

  /// Returns a score for each model, on rank 0. Collective, and waits for its tasks.
  std::vector<Score> run(Graph& graph) const;

 private:
  std::span<const Model> models_;
  std::span<const Observations> observed_;
  bool with_images_;
  TilingRequest cells_;
};

}  // namespace startile::lens

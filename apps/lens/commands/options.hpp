// The arguments that the lens commands share.
#pragma once

#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/lens/formats/bayes.hpp>

namespace startile::cli {

/// With `several`, it is named "MODEL...".
Option model_option(bool several = false);
/// `--planes` and `--centres`.
std::vector<Option> plane_options();
std::vector<Option> posterior_options();
Option field_option();
Option output_option();

struct LensModels {
  formats::ParFile par;  ///< The first, with the files of all.
  formats::Chain chain;  ///< Empty unless there is a posterior.

  [[nodiscard]] Index samples() const { return std::ssize(chain.models); }
  /// The samples, or else the one model.
  [[nodiscard]] std::span<const lens::Model> all() const;
  /// No source at this redshift or less is lensed.
  [[nodiscard]] double nearest_redshift() const;
};

/// Masses are plain sums of the halos where their files put them, and rays need `--centres` applied.
enum class ModelUse { rays, masses };

/// Reads these files and `--bayes`, and applies `--planes`. Collective.
LensModels read_models(Invocation& invocation, const std::vector<std::string>& names, ModelUse use = ModelUse::rays);
/// Returns the model with `--centres` applied.
lens::Model for_rays(const Arguments& arguments, lens::Model model);
/// Refuses unless all ranks have read these numbers from the input. Hosts may differ in their last digits.
void check_same_numbers(const Invocation& invocation, const std::string& input, std::span<const double> numbers);

/// `choices` says in the refusal what the command takes.
double source_redshift(const Arguments& arguments, const std::string& choices = "the source's redshift, or norm");
lens::Field field_from(const Arguments& arguments, const formats::ParFile& par);
/// A list with commas. With a `form` such as "X,Y", there must be that many.
std::vector<double> numbers_in(const std::string& flag, const std::string& text, std::string_view form = {});
/// Two numbers of a flag, which are RA and Dec with `--sky`.
lens::Offset position_from(const Arguments& arguments, const std::string& flag, std::span<const double> numbers,
                           const lens::Model& model);

}  // namespace startile::cli

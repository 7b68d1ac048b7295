// The flags, models and report keys that the lens commands share.
#pragma once

#include <startile/apps/cli/job_command.hpp>
#include <startile/apps/formats/records.hpp>
#include <startile/apps/lens/formats/bayes.hpp>
#include <startile/apps/lens/formats/fit/likelihood_keys.hpp>
#include <startile/tasks/lens/posterior.hpp>

namespace startile::cli {

/// Returns the positional "MODEL", or with `several` "MODEL...".
Option model_option(bool several = false);
/// Returns `--planes` and `--centres`.
std::vector<Option> plane_options();
/// Returns `--bayes` and `--samples`.
std::vector<Option> posterior_options();
/// Returns `--forme` and `--sigpos`.
std::vector<Option> likelihood_options();
formats::LikelihoodChoices likelihood_choices(const Arguments& arguments);
Option field_option();
Option output_option();

struct LensModels {
  formats::ParFile par;  ///< The first model, with the files of all models.
  formats::Chain chain;  ///< Empty unless there is a posterior.

  [[nodiscard]] Index samples() const { return std::ssize(chain.models); }
  /// Returns the samples, or else the one model.
  [[nodiscard]] std::span<const lens::Model> all() const;
  /// Returns a command's keys in the report: the number of halos, then `counts`, and then the number of samples.
  [[nodiscard]] ReportKeys report_keys(const formats::Record& counts) const;
};

/// Masses are plain sums of the halos where their files put them, and rays need `--centres` applied.
enum class ModelUse { rays, masses };

/// Reads these files and `--bayes`, adds all that was read to `inputs`, and applies `--planes`.
LensModels read_models(Inputs& inputs, const std::vector<std::string>& names, ModelUse use = ModelUse::rays);
/// Returns the model with `--centres` applied.
lens::Model for_rays(const Arguments& arguments, lens::Model model);

/// Returns the value of `--zs`. `choices` says in a refusal what the command takes.
double source_redshift(const Arguments& arguments, const std::string& choices = "the source's redshift, or norm");
/// Returns the value of `--field`, or else the model's field.
lens::Field field_from(const Arguments& arguments, const formats::ParFile& par);
/// Returns the numbers of a list with commas. With a `form` such as "X,Y", the list must have that many.
std::vector<double> numbers_in(const std::string& flag, const std::string& text, std::string_view form = {});
/// Returns the position that a flag's first two numbers give, which are RA and Dec with `--sky`.
lens::Offset position_from(const Arguments& arguments, const std::string& flag, std::span<const double> numbers,
                           const lens::Model& model);

/// Returns the columns NAME_p16, NAME_p50 and NAME_p84.
formats::Record percentiles_of(const std::string& name, const lens::Spread& spread);

}  // namespace startile::cli

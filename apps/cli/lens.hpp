// What the lens commands share.
#pragma once

#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/formats/par.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::cli {

inline Option model_option() { return {"MODEL", "", "A Lenstool .par file, such as best.par", true}; }

inline formats::ParFile read_model(Invocation& invocation) {
  formats::ParFile par = formats::read_par(invocation.arguments().text("MODEL"));
  invocation.warn(par.warnings);
  return par;
}

/// `choices` says in the refusal what the command takes.
inline double source_redshift(const Arguments& arguments, const std::string& choices) {
  if (!arguments.has("--zs")) throw InputError("`--zs` is missing: give " + choices);
  const std::string text = arguments.text("--zs");
  if (formats::lower_case(text) == "norm") return lens::normalised;
  const std::optional<double> z = formats::to_number(text);
  if (!z || *z <= 0) throw InputError("`--zs` is " + formats::in_quotes(text) + ": give " + choices);
  return *z;
}

}  // namespace startile::cli

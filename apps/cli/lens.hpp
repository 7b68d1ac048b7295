// What the lens commands share.
#pragma once

#include <startile/apps/cli/invocation.hpp>
#include <startile/apps/formats/par.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::cli {

inline Option model_option() { return {"MODEL", "", "A Lenstool .par file, such as best.par", true}; }

/// Collective.
formats::ParFile read_model(Invocation& invocation);

/// `choices` says in the refusal what the command takes.
double source_redshift(const Arguments& arguments, const std::string& choices);

}  // namespace startile::cli

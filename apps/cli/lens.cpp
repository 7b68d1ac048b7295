#include <fmt/core.h>

#include <startile/apps/cli/lens.hpp>

namespace startile::cli {

formats::ParFile read_model(Invocation& invocation) {
  const std::string name = invocation.arguments().text("MODEL");
  formats::ParFile par;
  invocation.ranks().together([&] { par = formats::read_par(name); });
  invocation.warn(par.warnings);

  const lens::Cosmology& c = par.model.cosmology;
  const lens::Field f = par.model.field.value_or(lens::Field{});
  std::vector<double> numbers{c.h0, c.omega_m, c.omega_x, c.w0, c.wa, f.x_min, f.x_max, f.y_min, f.y_max};
  for (const lens::Halo& h : par.model.halos) {
    numbers.insert(numbers.end(), {static_cast<double>(h.profile), h.z, h.x_arcsec, h.y_arcsec, h.ellipticity,
                                   h.angle_deg, h.v_disp_km_s, h.core_arcsec, h.cut_arcsec, h.kappa, h.gamma});
  }
  // Hosts may have different maths libraries, and a potfile's halos go through them.
  for (double& number : numbers) number = static_cast<float>(number);
  invocation.check_same(name, std::as_bytes(std::span(numbers)));
  invocation.log(fmt::format("read {} halos, the first at redshift {}; H0 {}, omegaM {}, omegaX {}",
                             par.model.halos.size(), par.model.halos[0].z, c.h0, c.omega_m, c.omega_x));
  return par;
}

double source_redshift(const Arguments& arguments, const std::string& choices) {
  if (!arguments.has("--zs")) throw InputError("`--zs` is missing: give " + choices);
  const std::string text = arguments.text("--zs");
  if (formats::lower_case(text) == "norm") return lens::normalised;
  const std::optional<double> z = formats::to_number(text);
  if (!z || *z <= 0) throw InputError("`--zs` is " + formats::in_quotes(text) + ": give " + choices);
  return *z;
}

}  // namespace startile::cli

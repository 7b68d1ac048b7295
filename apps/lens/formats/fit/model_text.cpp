#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>
#include <startile/apps/lens/formats/fit/model_text.hpp>
#include <startile/apps/lens/formats/par_keys.hpp>
#include <startile/apps/lens/formats/potential.hpp>
#include <startile/runtime/output.hpp>

namespace startile::formats {

namespace {

namespace fs = std::filesystem;

std::string decimal(double value) { return fmt::format("{:.{}f}", value, std::abs(value) < 1e6 ? 12 : 6); }

std::string par_line(std::string_view key, std::string_view values) {
  return fmt::format("\t{:<15} {}\n", key, values);
}
std::string par_line(std::string_view key, double value) { return par_line(key, decimal(value)); }
std::string par_line(const ParSection::Line& line) {
  return par_line(line.key, fmt::format("{}", fmt::join(line.values, " ")));
}

std::string par_section(std::string_view opener, std::string_view label, const std::string& lines) {
  return fmt::format("{}{}{}\n{}\tend\n", opener, label.empty() ? "" : " ", label, lines);
}

/// Returns the path of a catalogue as a model file in `folder` must give it.
std::string path_from(const fs::path& folder, const fs::path& catalogue) {
  std::string path = fs::proximate(detail::resolved(catalogue), detail::resolved(folder)).string();
  if (fmt::format("{}", fmt::join(split_words(path), " ")) != path || path.find('#') != std::string::npos) {
    throw InputError(fmt::format(
        "a model file cannot hold the path {}, which has a #, a tab or two blanks in a row: move that catalogue",
        in_quotes(path)));
  }
  return path;
}

/// Writes the parts that the two files share.
class FittedText {
 public:
  FittedText(const FitFile& file, const lens::FitResult& result, fs::path folder)
      : file_(file), result_(result), model_(result.best.model), folder_(std::move(folder)) {}

  [[nodiscard]] std::string best() const {
    const ParFile& par = file_.par;
    std::string text = head();
    if (model_.reference) {
      text += par_section("runmode", "",
                          par_line("reference", fmt::format("3 {} {}", decimal(model_.reference->ra_deg),
                                                            decimal(model_.reference->dec_deg))));
    }
    text += par_section("grille", "",
                        par_line("nombre", "128") + par_line("polaire", "0") +
                            par_line("nlentille", std::to_string(model_.halos.size())));
    std::string image = likelihood_lines();
    for (const auto& [first, z] : limited_redshifts(file_, best_values(result_)))
      image += par_line("z_m_limit", fmt::format("1 {} 0 {} 0 0", first->id, decimal(z)));
    text += par_section("image", "", image);
    for (std::size_t n = 0; n < model_.halos.size(); ++n)
      text += par_section("potentiel", fmt::format("O{}", n + 1), halo_lines(n));
    for (const ParSection& section : par.sections) {
      if (section.name == "cline" || section.name == "grande") text += copied(section);
    }
    text += cosmology_section();
    for (const ParSection& section : par.sections) {
      if (section.name == "field") text += copied(section);
    }
    return text + "fini\n";
  }

  [[nodiscard]] std::string bestopt() const {
    std::string text = head();
    const auto last_image =
        std::ranges::find(file_.par.sections.rbegin(), file_.par.sections.rend(), "image", &ParSection::name);
    std::map<std::string, std::size_t> counts;
    for (const ParSection& section : file_.par.sections) {
      const std::size_t n = counts[section.name]++;
      if (section.name == "cosmology") continue;
      std::string lines = &section == &*last_image ? likelihood_lines() : "";
      const bool is_halo = section.name == "potential" && n < file_.par.potentials.size();
      if (is_halo) lines = halo_lines(n);
      for (const ParSection::Line& line : section.lines) {
        if (!is_halo || known_key("potential", line.key)->use == ParUse::passed_over)
          lines += line_with_best(section, n, line);
      }
      text += par_section(section.opener, section.label, lines);
    }
    return text + cosmology_section() + "fini\n";
  }

 private:
  [[nodiscard]] std::string head() const {
    std::string text = fmt::format(
        "#Fitted by startile lens fit\n\n#{} plane optimization\n#Chi2tot(dof={}): {:.4f}\n#Chi2pos: {:.6f}\n",
        file_.problem.observed.forme < 0 ? "Image" : "Source", lens::degrees_of_freedom(file_.problem),
        result_.score.chi2, result_.score.chi2);
    for (const auto& [first, z] : limited_redshifts(file_, best_values(result_)))
      text += fmt::format("#{} z:{:.6f} dlsds:{:.6f}\n", first->id, z,
                          model_.cosmology.distance_ratio(model_.halos[0].z, z));
    return text;
  }

  [[nodiscard]] std::string likelihood_lines() const {
    const lens::Observations& observed = file_.problem.observed;
    return par_line("multfile", "1 " + path_from(folder_, file_.par.files.back())) +
           par_line("forme", std::to_string(observed.forme)) +
           par_line("sigposArcsec", shortest(observed.sigpos_arcsec));
  }

  [[nodiscard]] std::string cosmology_section() const {
    const lens::Cosmology& c = model_.cosmology;
    return par_section("cosmologie", "",
                       par_line("model", "1") + par_line("H0", c.h0) + par_line("omegaM", c.omega_m) +
                           par_line("omegaX", c.omega_x) + par_line("wX", c.w0) + par_line("wa", c.wa));
  }

  [[nodiscard]] static std::string copied(const ParSection& section) {
    std::string lines;
    for (const ParSection::Line& line : section.lines) lines += par_line(line);
    return par_section(section.opener, section.label, lines);
  }

  [[nodiscard]] std::string radius_lines(const std::string& key, double arcsec, double z) const {
    if (!std::isfinite(arcsec)) return "";
    return par_line(key, arcsec) + (z > 0 ? par_line(key + "_kpc", arcsec * model_.cosmology.kpc_per_arcsec(z)) : "");
  }

  /// An NFW halo that the fit changed is given by the two values that set it there.
  [[nodiscard]] std::string nfw_lines(std::size_t n) const {
    const lens::Halo& halo = model_.halos[n];
    const auto changed = result_.best.nfw.find(n);
    const lens::NfwSize size = changed != result_.best.nfw.end() ? changed->second
                               : n < file_.par.potentials.size()
                                   ? lens::deciding_members(file_.par.potentials[n].nfw)
                                   : lens::NfwSize{.scale_arcsec = halo.core_arcsec, .v_disp_km_s = halo.v_disp_km_s};
    std::string lines;
    if (size.concentration > 0) lines += par_line("concentration", size.concentration);
    if (size.m200_solar > 0) lines += par_line("m200", size.m200_solar);
    if (size.r200_arcsec > 0) lines += radius_lines("r200", size.r200_arcsec, halo.z);
    if (size.scale_arcsec > 0) lines += radius_lines("scale_radius", size.scale_arcsec, halo.z);
    if (size.concentration + size.m200_solar + size.r200_arcsec == 0) lines += par_line("v_disp", size.v_disp_km_s);
    return lines;
  }

  [[nodiscard]] std::string halo_lines(std::size_t n) const {
    const lens::Halo& halo = model_.halos[n];
    const auto has = [&](lens::Quantity quantity) { return lens::depends_on(halo.profile, quantity); };
    std::string lines = par_line("profil", std::to_string(static_cast<int>(halo.profile))) +
                        par_line("x_centre", halo.x_arcsec) + par_line("y_centre", halo.y_arcsec);
    if (has(lens::Quantity::ellipticity)) lines += par_line("ellipticite", halo.ellipticity);
    if (has(lens::Quantity::gamma)) lines += par_line("gamma", halo.gamma) + par_line("kappa", halo.kappa);
    if (has(lens::Quantity::angle)) lines += par_line("angle_pos", halo.angle_deg);
    if (halo.profile == lens::Profile::nfw) return lines + nfw_lines(n) + par_line("z_lens", halo.z);
    if (has(lens::Quantity::mass)) lines += par_line("masse", halo.mass_solar / point_mass_unit_solar);
    if (has(lens::Quantity::core)) lines += radius_lines("core_radius", halo.core_arcsec, halo.z);
    if (has(lens::Quantity::cut)) lines += radius_lines("cut_radius", halo.cut_arcsec, halo.z);
    if (has(lens::Quantity::v_disp)) lines += par_line("v_disp", halo.v_disp_km_s);
    return lines + par_line("z_lens", halo.z);
  }

  /// Returns a line of the n-th section of its name, as bestopt.par has it.
  [[nodiscard]] std::string line_with_best(const ParSection& section, std::size_t n, ParSection::Line line) const {
    if (section.name == "image" && (line.name == "multfile" || line.name == "forme" || line.name.starts_with("sigpos")))
      return "";
    if (line.name == "filein" && section.entry_of(line).number() != 0)
      line.values = {line.values[0], path_from(folder_, section.entry_of(line).named_file())};
    // A radius stays fixed in arcsec, so a fitted cosmology changes its number of kpc.
    const bool is_in_kpc = lower_case(line.key).ends_with("kpc");
    const double z = !is_in_kpc                                           ? 0
                     : section.name == "potfile"                          ? section.number({"zlens"}, 0)
                     : section.name == "limit" && n < model_.halos.size() ? model_.halos[n].z
                                                                          : 0;
    const double kpc = z > 0 ? model_.cosmology.kpc_per_arcsec(z) : 1;
    const double growth = z > 0 ? kpc / file_.par.model.cosmology.kpc_per_arcsec(z) : 1;
    for (std::size_t k = line.name == "corekpc" ? 0 : 1;
         growth != 1 && k < std::min<std::size_t>(line.values.size(), 3); ++k) {
      if (const std::optional<double> value = to_number(line.values[k])) line.values[k] = decimal(*value * growth);
    }
    const auto prior =
        std::ranges::find(file_.priors, line.number, [](const ParEntry& entry) { return entry.place.line; });
    if (prior == file_.priors.end() || (section.name != "potfile" && section.name != "image")) return par_line(line);
    const lens::Marginal& marginal = result_.parameters[prior - file_.priors.begin()];
    const std::size_t code = section.name == "image" ? line.values.size() - 4 : 0;
    line.values[code] = "3";
    line.values[code + 1] = decimal(marginal.best * kpc);
    line.values[code + 2] = decimal(std::max(3 * marginal.std * kpc, 1e-9));
    return par_line(line);
  }

  const FitFile& file_;
  const lens::FitResult& result_;
  const lens::Model& model_;
  fs::path folder_;
};

}  // namespace

std::string best_par(const FitFile& file, const lens::FitResult& result, const fs::path& folder) {
  return FittedText(file, result, folder).best();
}

std::string bestopt_par(const FitFile& file, const lens::FitResult& result, const fs::path& folder) {
  return FittedText(file, result, folder).bestopt();
}

void check_catalogue_paths(const FitFile& file, const fs::path& folder) {
  for (const fs::path& catalogue : std::span(file.par.files).subspan(1)) path_from(folder, catalogue);
}

std::vector<double> redshifts_at(const lens::FitProblem& problem, std::span<const double> values) {
  std::vector<double> redshifts(problem.observed.systems.size());
  std::ranges::transform(problem.observed.systems, redshifts.begin(), &lens::System::z_source);
  for (std::size_t p = 0; p < values.size(); ++p) {
    for (const std::size_t system : problem.parameters[p].systems) redshifts[system] = values[p];
  }
  return redshifts;
}

std::vector<std::pair<const Arc*, double>> limited_redshifts(const FitFile& file, std::span<const double> values) {
  std::set<std::string> limited;
  for (const RedshiftLimit& limit : redshift_limits(file.par))
    limited.insert(limit.systems.begin(), limit.systems.end());
  const std::vector<double> redshifts = redshifts_at(file.problem, values);
  std::vector<std::pair<const Arc*, double>> found;
  for (std::size_t s = 0, first = 0; s < redshifts.size(); first += file.problem.observed.systems[s++].images.size()) {
    if (limited.contains(file.images[first].system)) found.emplace_back(&file.images[first], redshifts[s]);
  }
  return found;
}

std::vector<double> best_values(const lens::FitResult& result) {
  std::vector<double> values(result.parameters.size());
  std::ranges::transform(result.parameters, values.begin(), &lens::Marginal::best);
  return values;
}

}  // namespace startile::formats

#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/commands/lens_job.hpp>

namespace startile::cli {

using formats::Arc;

namespace {

/// The systems that can be checked, and the place of each of their images in the catalogue.
struct Systems {
  std::vector<lens::System> kept;
  std::vector<std::size_t> rows;
};

Systems systems_of(const std::vector<Arc>& arcs, double nearest_redshift, std::vector<std::string>& warnings) {
  std::map<std::string, std::vector<std::size_t>> members;
  for (std::size_t row = 0; row < arcs.size(); ++row) members[arcs[row].system].push_back(row);
  Systems systems;
  std::map<std::string, std::vector<std::string>> left_out;
  for (const auto& [name, rows] : members) {
    const double z = arcs[rows[0]].z;
    if (rows.size() == 1 || z <= nearest_redshift) {
      left_out[rows.size() == 1 ? "only one image" : "no redshift behind the lens"].push_back(name);
      continue;
    }
    lens::System& system = systems.kept.emplace_back(lens::System{{}, z});
    for (const std::size_t row : rows) system.images.push_back(arcs[row].at);
    systems.rows.insert(systems.rows.end(), rows.begin(), rows.end());
  }
  for (const auto& [reason, names] : left_out) warnings.push_back(left_out_warning("system", names, reason));
  return systems;
}

/// Returns the power of |mu| by which a system's rays are weighed: that of `--barycentre`, or else of the model's
/// `forme`.
double mu_power(const Arguments& arguments, const formats::ParFile& par) {
  if (arguments.has("--barycentre"))
    return std::array{0.0, 1.0, 0.5}.at(arguments.choice("--barycentre", {"mean", "mu", "root-mu"}));
  const std::optional<formats::ParEntry> forme = par.image.find({"forme"});
  if (!forme) return 0;
  const double number = forme->number();
  if (number == -2) return 1;
  if (number == 4 || number == 6) return 0.5;
  if (number != std::floor(number) || number > 10 || (number < -1 && number != -10))
    forme->refuse(fmt::format("is {}, whose weights for a source are not known here: give `--barycentre`", number));
  return 0;
}

/// The images with a margin, at the systems' median redshift.
void plan_picture(LensJob& job, std::span<const lens::System> systems) {
  lens::Field field{HUGE_VAL, -HUGE_VAL, HUGE_VAL, -HUGE_VAL};
  std::vector<double> redshifts;
  for (const lens::System& system : systems) {
    redshifts.push_back(system.z_source);
    for (const auto& [x, y] : system.images)
      field = {std::min(field.x_min, x), std::max(field.x_max, x), std::min(field.y_min, y), std::max(field.y_max, y)};
  }
  const double half = 0.6 * std::max(field.x_max - field.x_min, field.y_max - field.y_min) + 2;
  const double x = (field.x_min + field.x_max) / 2;
  const double y = (field.y_min + field.y_max) / 2;
  job.plan_picture("check", {x - half, x + half, y - half, y + half}, lens::spread_of(redshifts)[1]);
}

struct Verdict {
  formats::Record summary;
  std::vector<formats::Record> images;
  formats::Marks marks;
};

Verdict verdict_of(const std::vector<Arc>& arcs, const Systems& systems, std::span<const lens::Residual> residuals) {
  std::map<std::size_t, lens::Residual> by_row;
  for (std::size_t n = 0; n < residuals.size(); ++n) by_row[systems.rows[n]] = residuals[n];
  const auto squared = [](const lens::Offset& d) { return d.x_arcsec * d.x_arcsec + d.y_arcsec * d.y_arcsec; };
  Verdict verdict;
  double image_squares = 0;
  double source_squares = 0;
  for (const auto& [row, residual] : by_row) {
    const Arc& arc = arcs[row];
    const lens::Offset miss = residual.miss.value_or(lens::Offset{NAN, NAN});
    verdict.images.push_back({{"id", arc.id},
                              {"system", arc.system},
                              {"z", arc.z},
                              {"x", arc.at.x_arcsec},
                              {"y", arc.at.y_arcsec},
                              {"mu", residual.mu},
                              {"dx", miss.x_arcsec},
                              {"dy", miss.y_arcsec}});
    verdict.marks.observed.push_back({arc.at, arc.id});
    source_squares += squared(residual.source_offset);
    if (!residual.miss) continue;
    verdict.marks.images.push_back({{arc.at.x_arcsec + miss.x_arcsec, arc.at.y_arcsec + miss.y_arcsec}});
    image_squares += squared(miss);
  }
  const Index matched = std::ssize(verdict.marks.images);
  const double rms_matched = std::sqrt(image_squares / static_cast<double>(matched));
  verdict.summary = {{"n_systems", std::ssize(systems.kept)},
                     {"n_images", std::ssize(residuals)},
                     {"n_matched", matched},
                     {"n_left_out", std::ssize(arcs) - std::ssize(residuals)},
                     {"rms_image", matched == std::ssize(residuals) ? rms_matched : double{NAN}},
                     {"rms_matched", rms_matched},
                     {"rms_source", std::sqrt(source_squares / static_cast<double>(residuals.size()))}};
  return verdict;
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  LensJob job(invocation, arguments.values.at("MODEL"));
  formats::ParFile& par = job.models.par;
  const std::string catalogue = arguments.text("IMAGES");
  std::vector<Arc> arcs;
  Systems systems;
  lens::CheckRequest request;
  invocation.read([&] {
    std::vector<std::string> warnings;
    arcs = formats::read_arcs(catalogue, par.model);
    formats::share_redshifts(arcs, formats::fitted_redshifts(par), warnings);
    systems = systems_of(arcs, job.models.nearest_redshift(), warnings);
    if (systems.kept.empty())
      formats::Place{catalogue}.refuse(
          "it has no system with two images and a redshift behind the lens; ids go as 4.1 and 4.2, or 4a and 4b");
    invocation.warn(warnings);
    const double power = mu_power(arguments, par);
    request = {systems.kept, power > 0, invocation.tile(), power};
    job.prospect = lens::check_prospect(par.model, request);
    plan_picture(job, systems.kept);
  });
  std::vector<double> numbers;
  for (const std::size_t row : systems.rows)
    numbers.insert(numbers.end(), {arcs[row].at.x_arcsec, arcs[row].at.y_arcsec, arcs[row].z});
  check_same_numbers(invocation, catalogue, numbers);
  par.files.emplace_back(catalogue);
  Graph* graph = job.start();
  if (graph == nullptr) return;

  const Verdict verdict = verdict_of(arcs, systems, lens::check(*graph, par.model, request));
  if (const std::size_t unmatched = verdict.marks.observed.size() - verdict.marks.images.size(); unmatched > 0)
    invocation.warn({fmt::format("{} of the {} images have no match within 5 arcsec, so there is no `rms_image`",
                                 unmatched, verdict.images.size())});
  job.draw(verdict.marks);
  job.answer(arguments.has("--json")
                 ? formats::json_of(verdict.summary, std::array{formats::RecordList{"images", verdict.images}})
                 : formats::table_of(verdict.images) + formats::comment_of(verdict.summary));
  job.finish(verdict.summary);
}

}  // namespace

Command lens_check_command() {
  const std::vector<Option> own{
      model_option(),
      {"IMAGES", "", "Lenstool's catalogue of multiple images: rows of id RA Dec a b angle z", true},
      {"--barycenter,--barycentre", "mean|mu|root-mu",
       "A system's source is its rays' plain mean, or that weighted by |mu| or its root (default: by the model's "
       "forme)"},
      json_option(),
      output_option()};
  return {{"lens", "check"},
          "How well a model gives back the observed images: each residual, and the rms",
          own + picture_options("the observed and predicted images over the magnification", "check") + plane_options() +
              computing_options(),
          run,
          true};
}

}  // namespace startile::cli

#include <startile/apps/lens/commands/lens_job.hpp>
#include <startile/tasks/lens/mass.hpp>

namespace startile::cli {

namespace {

std::string answer_to(const lens::MassRequest& request, const LensModels& models, std::span<const double> masses,
                      bool as_json) {
  const lens::Model& model = models.par.model;
  const double kpc_per_arcsec = model.cosmology.kpc_per_arcsec(model.halos[0].z);
  std::vector<formats::Record> rows;
  for (const double radius : request.radii_arcsec) {
    std::vector<double> sampled;
    for (std::size_t at = rows.size(); at < masses.size(); at += request.radii_arcsec.size())
      sampled.push_back(masses[at]);
    formats::Record row =
        models.samples() > 0 ? percentiles_of("mass", lens::spread_of(sampled)) : formats::Record{{"mass", sampled[0]}};
    row.insert(row.begin(), {{"radius", radius}, {"radius_kpc", radius * kpc_per_arcsec}});
    rows.push_back(std::move(row));
  }
  const formats::Record centre{{"x", request.centre.x_arcsec}, {"y", request.centre.y_arcsec}};
  return as_json ? formats::json_of(centre, std::array{formats::RecordList{"masses", rows}})
                 : formats::comment_of(centre) + formats::table_of(rows);
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  LensJob job(invocation, arguments.values.at("MODEL..."), ModelUse::masses);
  lens::MassRequest request;
  invocation.read([&] {
    arguments.needs("--sky", "--centre");
    if (arguments.has("--centre"))
      request.centre = position_from(arguments, "--centre", numbers_in("--centre", arguments.text("--centre"), "X,Y"),
                                     job.models.par.model);
    request.radii_arcsec = numbers_in("--radii", arguments.text("--radii"));
    request.tile = invocation.tile();
    job.prospect = lens::masses_prospect(job.models.all(), request);
  });
  Graph* graph = job.start();
  if (graph == nullptr) return;
  const std::vector<double> masses = lens::enclosed_masses(*graph, job.models.all(), request);
  if (invocation.ranks().is_root()) job.answer(answer_to(request, job.models, masses, arguments.has("--json")));
  job.finish({{"radii", std::ssize(request.radii_arcsec)}});
}

}  // namespace

Command lens_mass_command() {
  const std::vector<Option> own{model_option(true),
                                {"--radii", "R,R,...", "In arcsec", true},
                                {"--center,--centre", "X,Y", "In arcsec (default 0,0)"},
                                {"--sky", "", "The centre is RA and Dec in degrees"},
                                json_option(),
                                output_option()};
  return {{"lens", "mass"},
          "The projected mass within circles, in solar masses",
          own + plane_options() + posterior_options() + computing_options(),
          run,
          true};
}

}  // namespace startile::cli

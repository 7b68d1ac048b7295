#include <startile/apps/lens/commands/options.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/tasks/lens/mass.hpp>

namespace startile::cli {

namespace {

lens::MassRequest request_from(const Inputs& inputs, const lens::Model& model) {
  const Arguments& arguments = inputs.arguments();
  arguments.needs("--sky", "--centre");
  lens::Offset centre;
  if (arguments.has("--centre"))
    centre = position_from(arguments, "--centre", numbers_in("--centre", arguments.text("--centre"), "X,Y"), model);
  return {centre, numbers_in("--radii", arguments.text("--radii")), inputs.tile()};
}

class MassCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{model_option(true),
                                  {"--radii", "R,R,...", "In arcsec", true},
                                  {"--center,--centre", "X,Y", "In arcsec (default 0,0)"},
                                  {"--sky", "", "The centre is RA and Dec in degrees"},
                                  json_option(),
                                  output_option()};
    return {{"lens", "mass"},
            "The projected mass within circles, in solar masses",
            own + plane_options() + posterior_options()};
  }

  explicit MassCommand(Inputs& inputs)
      : arguments_(inputs.arguments()),
        models_(read_models(inputs, arguments_.values.at("MODEL..."), ModelUse::masses)),
        request_(request_from(inputs, models_.par.model)) {}

  void open(CommandOutputs& outputs) { file_ = outputs.for_flag("--output"); }
  [[nodiscard]] lens::MassJob job() const { return {models_.all(), request_}; }

  ReportKeys write(const std::vector<double>& masses, Console& console) {
    const lens::Model& model = models_.par.model;
    const double kpc_per_arcsec = model.cosmology.kpc_per_arcsec(model.halos[0].z);
    const std::vector<lens::Spread> spreads = lens::mass_spreads(masses, std::ssize(request_.radii_arcsec));
    std::vector<formats::Record> rows;
    for (const double radius : request_.radii_arcsec) {
      const std::size_t n = rows.size();
      formats::Record& row = rows.emplace_back(models_.samples() > 0 ? percentiles_of("mass", spreads[n])
                                                                     : formats::Record{{"mass", masses[n]}});
      row.insert(row.begin(), {{"radius", radius}, {"radius_kpc", radius * kpc_per_arcsec}});
    }
    const formats::Record centre{{"x", request_.centre.x_arcsec}, {"y", request_.centre.y_arcsec}};
    console.answer(file_, arguments_.has("--json")
                              ? formats::json_of(centre, std::array{formats::RecordList{"masses", rows}})
                              : formats::comment_of(centre) + formats::table_of(rows));
    return models_.report_keys({{"radii", std::ssize(rows)}});
  }

 private:
  const Arguments& arguments_;
  LensModels models_;
  lens::MassRequest request_;
  OutputFile* file_ = nullptr;
};

}  // namespace

Command lens_mass_command() { return job_command<MassCommand>(); }

}  // namespace startile::cli

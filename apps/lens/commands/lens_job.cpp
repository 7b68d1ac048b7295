#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <startile/apps/lens/commands/lens_job.hpp>

namespace startile::cli {

formats::Record percentiles_of(const std::string& name, const lens::Spread& spread) {
  formats::Record record;
  for (const std::string& percentile : lens::summaries_of(lens::Map::mu))
    record.emplace_back(fmt::format("{}_{}", name, percentile), spread.at(record.size()));
  return record;
}

std::string left_out_warning(const std::string& what, std::span<const std::string> names, const std::string& reason) {
  const std::span<const std::string> shown = names.first(std::min<std::size_t>(names.size(), 10));
  return fmt::format("left out {} {}{} with {}: {}{}", names.size(), what, names.size() == 1 ? "" : "s", reason,
                     fmt::join(shown, ", "), shown.size() < names.size() ? " and more" : "");
}

LensJob::LensJob(Invocation& invocation, const std::vector<std::string>& names, ModelUse use)
    : models(read_models(invocation, names, use)), invocation_(invocation) {}

lens::CurveRequest LensJob::picture_curves() const {
  const lens::Grid& dots = picture_map_.grid;
  return {dots.field, picture_map_.z_source, std::max(dots.step_x(), dots.step_y()) / 2};
}

void LensJob::plan_picture(const std::string& name, const lens::Field& field, double z_source) {
  if (!wants_picture(invocation_.arguments())) return;
  picture_name_ = name;
  picture_map_ = {formats::picture_grid(field), z_source, {lens::Map::mu}, 0, 1e-5};
  prospect.add(lens::maps_prospect<double>(models.par.model, picture_map_));
  prospect.add(lens::curves_prospect(models.par.model, picture_curves()));
}

void LensJob::show(std::span<const formats::Mark> marks) {
  if (picture_name_.empty()) return;
  lens::Field field = picture_map_.grid.field;
  const double margin = std::max(field.x_max - field.x_min, field.y_max - field.y_min) / 50;
  for (const formats::Mark& mark : marks) {
    const auto [x, y] = mark.at;
    const double reach = mark.radius_arcsec + margin;
    field = {std::min(field.x_min, x - reach), std::max(field.x_max, x + reach), std::min(field.y_min, y - reach),
             std::max(field.y_max, y + reach)};
  }
  picture_map_.grid = formats::picture_grid(field);
}

Graph* LensJob::start() {
  invocation_.open_outputs(models.par.files);
  file_ = invocation_.output_for("--output");
  pictures_ = PictureFiles(invocation_, picture_name_);
  return graph_ =
             invocation_.begin({prospect.loads(), [&](const Machine& machine) { return prospect.forecast(machine); }});
}

void LensJob::draw(const formats::Marks& marks, std::optional<std::span<const lens::Curve>> curves) {
  if (picture_name_.empty()) return;
  const lens::Grid& dots = picture_map_.grid;
  std::vector<double> mu(dots.nx * dots.ny);
  const View<double> plane{mu.data(), {dots.nx, dots.ny}};
  graph_->run([&] { graph_->gather(lens::maps(*graph_, models.par.model, picture_map_, plane), plane); });
  const std::vector<lens::Curve> own =
      curves ? std::vector<lens::Curve>() : lens::curves(*graph_, models.par.model, picture_curves());
  pictures_.write([&] {
    return formats::magnification_figure(models.par, dots, picture_map_.z_source, std::move(mu), curves.value_or(own),
                                         marks);
  });
}

void LensJob::answer(std::string_view text) { invocation_.answer(file_, text); }

void LensJob::finish(const formats::Record& counts) {
  nlohmann::ordered_json keys{{"halos", models.par.model.halos.size()}};
  for (const auto& count : counts) std::visit([&](const auto& value) { keys[count.first] = value; }, count.second);
  if (models.samples() > 0) keys["samples"] = models.samples();
  invocation_.log("computed the answer");
  invocation_.finish(graph_->finish(), keys);
}

}  // namespace startile::cli

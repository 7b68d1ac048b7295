#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <startile/apps/cli/formats/model_page.hpp>
#include <startile/apps/formats/chart.hpp>
#include <startile/apps/formats/json_file.hpp>
#include <startile/runtime/detail/models/statistics.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/output.hpp>

namespace startile::formats {

using namespace detail;

namespace {

/// For each model, by its name: pairs of predicted and measured seconds.
using Samples = std::map<std::string, std::vector<std::array<double, 2>>>;

std::string codelet_of(const ModelKey& key) { return key.codelet + (key.variant.empty() ? "" : " " + key.variant); }

std::string device_of(const ModelKey& key) {
  return fmt::format("{}: {}{}{}", key.kind, key.device, key.simd.empty() ? "" : ", " + key.simd,
                     key.busy > 1 ? fmt::format(", {} busy", key.busy) : "");
}

std::string name_of(const ModelKey& key) {
  return fmt::format("{} v{} on {}", codelet_of(key), key.version, device_of(key));
}

/// They only serve a picture, so a file that cannot be used counts as empty.
Samples read_samples(const std::filesystem::path& file) {
  try {
    return JsonFile(file, 64 << 20).root().at("tasks").get<Samples>();
  } catch (const std::exception&) {
    return {};
  }
}

Chart accuracy_chart(const ModelKey& key, std::vector<std::array<double, 2>> points) {
  std::erase_if(points, [](const auto& point) { return !(point[0] > 0 && point[1] > 0); });
  double least = HUGE_VAL;
  double most = 0;
  std::vector<double> errors;
  for (const auto& [predicted, measured] : points) {
    least = std::min(least, predicted);
    most = std::max(most, predicted);
    errors.push_back(std::abs(predicted / measured - 1));
  }
  return {fmt::format("{}: {:.1f}%", codelet_of(key), errors.empty() ? 0 : 100 * median(errors)),
          "predicted seconds",
          {{"measured", std::move(points), true}, {"exact", {{least, least}, {most, most}}}},
          true,
          false,
          true};
}

/// From where the latency rules to a task of a second.
Curve speed_curve(const ModelKey& key, const Model& model) {
  Curve curve{fmt::format("{} ({})", device_of(key), source_name(model.source)), {}};
  double work = std::max(1.0, model.latency / model.price[0] / 4);
  while (model.price[0] * work < 1) {
    curve.points.push_back({work, model.seconds({work})});
    work *= 1.5;
  }
  return curve;
}

}  // namespace

void save_samples(const std::filesystem::path& file, const std::vector<Calibrated>& fits) {
  constexpr std::size_t most_points = 200;
  Samples samples = read_samples(file);
  for (const Calibrated& fit : fits) {
    auto& points = samples[name_of(fit.key)] = {};
    const auto rounded = [](double seconds) { return std::round(seconds * 1e8) / 1e8; };
    for (std::size_t n = 0; n < fit.samples.size(); n += 1 + fit.samples.size() / most_points)
      points.push_back({rounded(fit.predicted[n]), rounded(fit.samples[n].seconds)});
  }
  std::filesystem::create_directories(file.parent_path());
  replace_file(file, detail::json_text(nlohmann::json{{"schema", 1}, {"tasks", samples}}));
}

std::string model_page(const Models& models, const std::filesystem::path& samples_file) {
  const Samples samples = read_samples(samples_file);
  std::map<std::string, std::vector<Chart>> by_device;
  std::map<std::string, Chart> by_codelet;
  for (const auto& [key, model] : models.entries()) {
    if (const auto at = samples.find(name_of(key)); at != samples.end())
      by_device[device_of(key)].push_back(accuracy_chart(key, at->second));
    if (key.codelet.starts_with("job_") || model.price[0] <= 0) continue;
    const Chart blank{codelet_of(key), "the first term of its work", {}, true, false, true};
    by_codelet.try_emplace(blank.title, blank).first->second.curves.push_back(speed_curve(key, model));
  }
  std::string page = page_start("Performance models");
  for (const auto& [device, charts] : by_device)
    page += section_of("Calibration of " + device + ". Seconds of tasks that a fit had not seen, and its median error",
                       charts);
  std::vector<Chart> speeds;
  for (auto& entry : by_codelet) {
    Chart& chart = speeds.emplace_back(std::move(entry.second));
    if (chart.curves.size() == 1) chart.title += " on " + chart.curves[0].label;
  }
  return page + section_of("Seconds for one task on one worker", speeds) + std::string(page_end);
}

}  // namespace startile::formats

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/formats/arcs.hpp>
#include <startile/apps/formats/frame.hpp>
#include <utility>

namespace startile::formats {

namespace {

constexpr Index max_arcs = 100'000;

Arc arc_of(const Words& row, const Place& place, const Frame& frame, const lens::Model& model) {
  if (row.size() < 7)
    place.refuse(fmt::format("a row needs `id x y a b angle z`, and this has {} columns", row.size()));
  const double x = place.number(row[1], frame.in_degrees ? "RA in decimal degrees" : "`x`");
  const double y = place.number(row[2], frame.in_degrees ? "Dec in decimal degrees" : "`y`");
  const lens::Offset at = frame.to_model(model, place, x, y);
  if (std::max(std::abs(at.x_arcsec), std::abs(at.y_arcsec)) > lens::max_angle_arcsec)
    place.refuse(fmt::format("the position is beyond {:g} arcsec", lens::max_angle_arcsec));
  return {std::string(row[0]), system_of(row[0]), at, std::max(0.0, place.number(row[6], "`z`"))};
}

}  // namespace

std::string system_of(std::string_view id) {
  const std::size_t dot = id.rfind('.');
  const std::size_t end = dot != std::string_view::npos ? dot : id.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1;
  return std::string(end == 0 ? id : id.substr(0, end));
}

std::vector<Arc> read_arcs(const std::filesystem::path& path, const lens::Model& model,
                           std::vector<std::string>& warnings) {
  TextFile file(path, max_model_bytes);
  Frame frame{model.reference.has_value()};
  std::vector<Arc> arcs;
  bool may_be_heading = true;
  while (file.next()) {
    const Words row = split_words(file.content());
    if (row.empty()) {
      if (!file.comment().empty()) frame.read(file);
      continue;
    }
    const auto is_number = [](std::string_view word) { return to_number(word).has_value(); };
    if (std::exchange(may_be_heading, false) && row.size() >= 7 && std::ranges::none_of(row, is_number)) continue;
    if (std::ssize(arcs) == max_arcs) file.place().refuse(fmt::format("a catalogue has at most {} rows", max_arcs));
    arcs.push_back(arc_of(row, file.place(), frame, model));
  }
  if (arcs.empty()) Place{path.string()}.refuse("it has no row of `id x y a b angle z`");
  if (std::ranges::any_of(arcs, is_far, &Arc::at))
    warnings.push_back(path.string() + " has positions over a degree from the reference: check its `#REFERENCE`");
  return arcs;
}

Redshifts fitted_redshifts(const ParFile& par) {
  Redshifts redshifts;
  for (const ParSection::Line& line : par.image.lines) {
    if (lower_case(line.key) != "z_m_limit") continue;
    const ParEntry entry{{par.image.place.file, line.number}, "`z_m_limit`", line.values};
    if (line.values.size() < 6) entry.refuse("needs N LABEL FLAG Z1 Z2 STEP");
    const std::size_t flag = line.values.size() - 4;
    if (entry.number(flag) != 0 && entry.number(flag) != 3) continue;
    for (std::size_t label = 1; label < flag; ++label)
      redshifts[system_of(line.values[label])] = entry.number(flag + 1);
  }
  return redshifts;
}

void share_redshifts(std::vector<Arc>& arcs, const Redshifts& fitted, std::vector<std::string>& warnings) {
  Redshifts shared = fitted;
  std::string disputed;
  for (const Arc& arc : arcs) {
    if (arc.z == 0 || fitted.contains(arc.system)) continue;
    if (std::abs(shared.try_emplace(arc.system, arc.z).first->second - arc.z) > 0.01) disputed = arc.system;
  }
  for (Arc& arc : arcs) arc.z = shared[arc.system];
  if (!disputed.empty())
    warnings.push_back(
        fmt::format("the images of system {} differ in redshift: each system takes its first", in_quotes(disputed)));
}

}  // namespace startile::formats

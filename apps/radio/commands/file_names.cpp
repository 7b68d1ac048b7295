#include <fmt/format.h>

#include <startile/apps/formats/paths.hpp>
#include <startile/apps/radio/commands/file_names.hpp>
#include <startile/apps/radio/commands/model_runs.hpp>

namespace startile::cli {

namespace fs = std::filesystem;
using formats::is_present;

namespace {

/// The names of one image for all frequencies, and of an image for each output channel.
struct Family {
  std::string prefix;
  std::string ending;

  [[nodiscard]] std::string single() const { return prefix + ending; }
  [[nodiscard]] std::string member(Index k) const { return fmt::format("{}-{:04}{}", prefix, k, ending); }
  [[nodiscard]] bool exists() const { return is_present(single()) || is_present(member(0)); }
};

Family family_of(const RadioSettings& settings, Index interval, int stokes, std::string_view kind) {
  return {interval_name(settings, interval),
          fmt::format("{}-{}.fits", stokes > 0 ? fmt::format("-{}", stokes_letter(stokes)) : "", kind)};
}

/// `given` is a name such as PREFIX-0000-model.fits, PREFIX-MFS-model.fits or PREFIX-model.fits.
Family family_of_file(const std::string& given) {
  const std::string own = fs::path(given).filename();
  Family family{given, own.substr(own.rfind('-') != std::string::npos ? own.rfind('-') : own.size() - 5)};
  std::string& prefix = family.prefix;
  prefix.resize(given.size() - family.ending.size());
  if (family.ending == "-0000.fits") prefix += std::exchange(family.ending, ".fits").substr(0, 5);
  if (prefix.ends_with("-0000") || prefix.ends_with("-MFS")) prefix.resize(prefix.rfind('-'));
  return family;
}

std::vector<fs::path> members_of(const Family& family, Index count) {
  check_one_run([&](Index k) { return family.member(k); }, count);
  std::vector<fs::path> names;
  names.reserve(count);
  for (Index k = 0; k < count; ++k) names.emplace_back(family.member(k));
  return names;
}

/// `predict` takes a model's whole name too.
std::vector<fs::path> names_from_file(const RadioSettings& settings) {
  const std::string& given = settings.name;
  const Index count = settings.channels_out;
  if (settings.intervals_out > 1)
    throw InputError("with `--intervals-out`, MODEL must be the PREFIX of PREFIX-t0000-model.fits and so on");
  const Family family = given.ends_with(".fits") ? family_of_file(given) : Family{given, "-model.fits"};
  const bool has_members = is_present(family.member(0));
  if (count == 1 && (is_present(given) || !has_members)) return {given};
  if (is_present(given) && !has_members) {
    throw InputError(
        fmt::format("`--channels-out` counts the files of a family, and there is no {}: drop it to predict {} alone",
                    family.member(0), given));
  }
  return members_of(family, count);
}

}  // namespace

std::string interval_name(const RadioSettings& settings, Index interval) {
  return settings.intervals_out > 1 ? fmt::format("{}-t{:04}", settings.name, interval) : settings.name;
}

std::string image_name(const RadioSettings& settings, Index interval, Index channel, int stokes,
                       std::string_view kind) {
  const Family family = family_of(settings, interval, settings.polarizations() > 1 ? stokes : 0, kind);
  if (settings.channels_out == 1) return family.single();
  return channel < settings.channels_out ? family.member(channel) : family.prefix + "-MFS" + family.ending;
}

std::string source_list_name(const RadioSettings& settings, Index interval) {
  return interval_name(settings, interval) + "-sources.txt";
}

bool has_models(const RadioSettings& settings, Index interval, int stokes) {
  return family_of(settings, interval, 0, "model").exists() || family_of(settings, interval, stokes, "model").exists();
}

ModelNames model_names(const RadioSettings& settings, Index interval, int stokes) {
  const std::string& given = settings.name;
  const Family plain = family_of(settings, interval, 0, "model");
  const Family named = family_of(settings, interval, stokes, "model");
  if (settings.predicts && !settings.is_wsclean &&
      ((is_present(given) && !formats::is_folder(given)) || (given.ends_with(".fits") && !plain.exists())))
    return {names_from_file(settings)};

  if (settings.intervals_out == 1 && !plain.exists() && !named.exists()) {
    RadioSettings cut = settings;
    cut.intervals_out = 2;
    if (has_models(cut, 0, stokes)) {
      throw InputError(fmt::format("the models of {} are named by interval, from {} on: give the {} of that run", given,
                                   interval_name(cut, 0), parameter("intervals_out")));
    }
  }

  // A prediction may also take several polarisations from cubes, or one of several that were imaged together.
  bool has_stokes = settings.polarizations() > 1;
  if (settings.predicts && plain.exists() != named.exists()) has_stokes = named.exists();
  if (has_stokes && !settings.names_stokes) {
    throw InputError(fmt::format("the models of {} are named by polarisation: choose among them with {}", plain.prefix,
                                 parameter("pol")));
  }
  const Family& family = has_stokes ? named : plain;
  if (settings.channels_out == 1 && (is_present(family.single()) || !family.exists()))
    return {{family.single()}, has_stokes};
  return {members_of(family, settings.channels_out), has_stokes};
}

}  // namespace startile::cli

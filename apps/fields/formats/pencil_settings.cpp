// What a Pencil Code run's namelists say of its files, its grid and its quantities.
#include <fmt/format.h>

#include <startile/apps/fields/formats/namelist.hpp>
#include <startile/apps/fields/formats/pencil.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view any_module = "*";

/// The groups of param.nml and then of param2.nml, so that a later value replaces an earlier one. A module's groups are
/// MODULE_INIT_PARS and MODULE_RUN_PARS, and the main program's have no such prefix.
class Namelists {
 public:
  void add(const Reading& reading, const fs::path& path) {
    if (!reading.look_for(path)) return;
    std::ranges::move(read_namelists(path), std::back_inserter(groups_));
  }

  [[nodiscard]] bool has_group(std::string_view name) const {
    return std::ranges::count(groups_, name, &NamelistGroup::name) > 0;
  }

  [[nodiscard]] std::vector<const Setting*> find(std::string_view module, const std::string& key) const {
    std::vector<const Setting*> found;
    for (const NamelistGroup& group : groups_) {
      const bool is_own = module == any_module || group.name == fmt::format("{}init_pars", module) ||
                          group.name == fmt::format("{}run_pars", module);
      if (const auto at = group.settings.find(key); is_own && at != group.settings.end()) found.push_back(&at->second);
    }
    return found;
  }

  /// The last value of one element, where `read` is a member of Setting.
  template <class T>
  [[nodiscard]] std::optional<T> last(std::optional<T> (Setting::*read)(int, int) const, std::string_view module,
                                      const std::string& key, int element = 0, int elements = 1) const {
    std::optional<T> value;
    for (const Setting* setting : find(module, key)) {
      if (const std::optional<T> own = (setting->*read)(element, elements)) value = own;
    }
    return value;
  }

  [[nodiscard]] bool is_on(std::string_view module, const std::string& key, bool absent = false) const {
    return last(&Setting::logical, module, key).value_or(absent);
  }
  [[nodiscard]] double number(std::string_view module, const std::string& key, double absent = 0) const {
    return last(&Setting::number, module, key).value_or(absent);
  }
  [[nodiscard]] std::string text(std::string_view module, const std::string& key, const std::string& absent) const {
    return last(&Setting::text, module, key).value_or(absent);
  }
  [[nodiscard]] std::array<double, 3> vector(std::string_view module, const std::string& key) const {
    std::array<double, 3> all{};
    for (int a = 0; a < 3; ++a) all[a] = last(&Setting::number, module, key, a, 3).value_or(0);
    return all;
  }

 private:
  std::vector<NamelistGroup> groups_;
};

std::optional<fields::System> system_in(const Namelists& lists, bool has_defaults) {
  const std::optional<std::string> name = lists.last(&Setting::text, "", "coord_system");
  if (!name) return has_defaults ? std::optional(fields::System::cartesian) : std::nullopt;
  for (int n = 0; n < 3; ++n) {
    if (name->starts_with(std::string_view(fields::system_names[n]).substr(0, 3)))
      return static_cast<fields::System>(n);
  }
  return {};
}

/// Whether index.pro gives a slot to an imposed magnetic field, potential or current that varies in space.
bool has_global_field(const Reading& reading, const fs::path& data) {
  const fs::path path = data / "index.pro";
  if (!reading.look_for(path)) return false;
  for (TextFile file(path, max_note_bytes); file.next();) {
    const Words sides = split_fields(file.line(), '=');
    const std::string name = lower_case(sides[0]);
    const bool is_magnetic =
        name.starts_with("iglobal_a") || name.starts_with("iglobal_b") || name.starts_with("iglobal_j");
    if (is_magnetic && name.ends_with("_ext") && whole_number(sides.back()).value_or(0) > 0) return true;
  }
  return false;
}

/// Notes the quantities whose meaning the run's settings change, each with the first such setting.
void withhold(const Reading& reading, PencilSettings& settings, const Namelists& lists, const fs::path& data) {
  const auto unless = [&](bool is_plain, std::initializer_list<const char*> names, const std::string& setting) {
    for (const char* name : names) {
      if (!is_plain)
        settings.physics.withheld.emplace(name, fmt::format("its run has {}, which changes what that means", setting));
    }
  };
  const auto upper = [](std::string key) {
    for (char& letter : key) letter = static_cast<char>(std::toupper(letter));
    return key;
  };
  const std::initializer_list<const char*> of_density{"rho", "TT", "alfven"};
  unless(lists.text("density_", "ireference_state", "nothing") == "nothing", of_density, "IREFERENCE_STATE");
  unless(!lists.is_on(any_module, "lstratz"), of_density, "LSTRATZ");
  unless(!lists.is_on(any_module, "lconservative"), {"rho", "TT", "alfven", "uu", "oo"}, "LCONSERVATIVE");

  unless(!lists.find("eos_", "gamma").empty(), {"TT"}, "no GAMMA in EOS_INIT_PARS");
  unless(!lists.has_group("chemistry_init_pars") && !lists.has_group("chemistry_run_pars") &&
             !lists.is_on(any_module, "lchemistry"),
         {"TT"}, "chemistry");
  unless(!lists.is_on(any_module, "pretend_lntt"), {"TT"}, "PRETEND_LNTT");

  const std::initializer_list<const char*> of_field{"bb", "jj"};
  for (const char* key : {"omega_bz_ext", "t_bext", "b0_ext_z"})
    unless(lists.number("magnetic_", key) == 0, of_field, upper(key));
  unless(lists.vector("magnetic_", "j_ext") == std::array<double, 3>{}, of_field, "J_EXT");
  for (const char* key : {"lbx_ext_global", "lby_ext_global", "lbz_ext_global", "lax_ext_global", "lay_ext_global",
                          "laz_ext_global", "ladd_global_field", "lb_ext_pot", "lbext_moving_layer"})
    unless(!lists.is_on("magnetic_", key), of_field, upper(key));
  unless(!has_global_field(reading, data), of_field, "a global field in index.pro");
  unless(settings.system == fields::System::cartesian || lists.is_on("magnetic_", "lbext_curvilinear", true), of_field,
         "LBEXT_CURVILINEAR=F");
  unless(lists.is_on("", "lbidiagonal_derij", true), {"jj"}, "LBIDIAGONAL_DERIJ=F");
  unless(lists.text("", "der2_type", "standard") == "standard", {"jj"}, "a DER2_TYPE of its own");
}

}  // namespace

PencilSettings read_pencil_settings(const Reading& reading, const std::optional<fs::path>& data) {
  PencilSettings settings;
  settings.is_stated = data && is_present(*data / "param.nml");
  for (const char* name : {"bb", "jj", "TT"}) {
    if (!settings.is_stated)
      settings.physics.withheld[name] = "it depends on the run's settings, and there is no param.nml";
  }
  if (!data) return settings;
  if (!settings.is_stated && is_present(*data / "param2.nml"))
    settings.physics.withheld["alfven"] = "its run has a param2.nml, but not the param.nml that states MU0";
  Namelists lists;
  for (const char* name : {"param.nml", "param2.nml"}) lists.add(reading, *data / name);

  settings.io_strategy = lists.text(any_module, "io_strategy", "");
  settings.writes_2d = lists.is_on("", "lwrite_2d");
  settings.system = system_in(lists, settings.is_stated);
  if (const std::vector<const Setting*> found = lists.find("", "coord_system"); !settings.system && !found.empty()) {
    found.back()->place.refuse(
        fmt::format("COORD_SYSTEM is {}, and only Cartesian, cylindrical and spherical grids are read",
                    in_quotes(lists.text("", "coord_system", ""))));
  }
  if (lists.is_on("", "lyinyang"))
    Place{*data}.refuse("LYINYANG makes its grid two overlapping halves of a sphere, which are not read");
  for (int a = 0; a < 3; ++a) {
    const auto number = [&](const char* key) { return lists.last(&Setting::number, "", key, a, 3); };
    settings.is_periodic[a] = lists.last(&Setting::logical, "", "lperi", a, 3);
    settings.is_stretched[a] = !lists.last(&Setting::logical, "", "lequidist", a, 3).value_or(true);
    const std::optional<double> first = number("xyz0");
    const std::optional<double> last = number("xyz1");
    settings.lengths[a] = number("lxyz").value_or(first && last ? *last - *first : 0);
  }

  fields::Physics& physics = settings.physics;
  physics.mu0 = lists.number("", "mu0", physics.mu0);
  physics.imposed_field = lists.vector("magnetic_", "b_ext");
  physics.has_linear_density = lists.is_on(any_module, "ldensity_nolog");
  physics.has_linear_temperature = lists.is_on(any_module, "ltemperature_nolog");
  physics.gamma = lists.number("eos_", "gamma", physics.gamma);
  physics.cp = lists.number("eos_", "cp", physics.cp);
  physics.cs0 = lists.number("eos_", "cs0", physics.cs0);
  physics.rho0 = lists.number("eos_", "rho0", physics.rho0);
  withhold(reading, settings, lists, *data);
  return settings;
}

}  // namespace startile::formats

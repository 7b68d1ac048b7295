#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/radio/commands/option_table.hpp>
#include <startile/apps/radio/commands/wsclean_line.hpp>

namespace startile::cli {

using formats::in_quotes;
using Words = std::vector<std::string>;

namespace {

constexpr auto see_help = "see `startile wsclean -help`";

struct Use {
  const RadioOption* option;
  Given given;
};

/// Returns null if WSClean's syntax has no such option, and refuses one that StarTile knows it lacks.
const RadioOption* find_option(const std::string& typed, std::string_view name) {
  for (const OptionGroup& group : radio_option_table()) {
    for (const RadioOption& option : group.options) {
      const auto is_it = [&](std::string_view own) {
        return own.ends_with('*') ? name.starts_with(own.substr(0, own.size() - 1)) : own == name;
      };
      if (std::ranges::none_of(option.wsclean_names(), is_it)) continue;
      if (group.kind != OptionGroup::Kind::refused) return &option;
      throw InputError(fmt::format("`{}` is not supported. {}", typed, option.help));
    }
  }
  return nullptr;
}

bool starts_as_number(std::string_view word) {
  const std::size_t at = word.find_first_not_of(" +-.");
  return at != std::string_view::npos && word[at] >= '0' && word[at] <= '9';
}

class LineReader {
 public:
  LineReader(const Words& words, const std::vector<Option>& common) : words_(words), common_(common) {
    if (words.empty()) line.wish = WscleanLine::Wish::help;
    while (next_ < words.size() && line.wish == WscleanLine::Wish::job) {
      const std::string& word = words[next_++];
      word.starts_with('-') ? read_option(word) : line.settings.paths.push_back(word);
    }
  }

  WscleanLine line;
  std::vector<Use> uses;  ///< The last use of each option, in the order of the line.

 private:
  void read_option(const std::string& typed) {
    const std::string name = typed.substr(typed.starts_with("--") ? 2 : 1);
    if (name == "help" || name == "h" || name == "version") {
      line.wish = name == "version" ? WscleanLine::Wish::version : WscleanLine::Wish::help;
      return;
    }
    const RadioOption* option = find_option(typed, name);
    const bool is_late = !line.settings.paths.empty();
    if ((option == nullptr || is_late) && read_common_flag(typed, "--" + name)) return;
    if (option == nullptr)
      throw InputError(fmt::format("{} is not a supported option; {}", in_quotes(typed), see_help));
    if (is_late) {
      throw InputError(fmt::format("`{}` comes after {}, which is taken for a set: the options must come first", typed,
                                   in_quotes(line.settings.paths[0])));
    }
    Given given{typed, {}, true};
    const formats::Words values = option->wsclean_values();
    while (given.words.size() < values.size()) {
      given.words.push_back(value_for(typed));
      if (values.size() == 1 || starts_as_number(given.words.back())) continue;
      throw InputError(fmt::format("`{}` needs {} numbers, {}, and {} is not one", typed,
                                   values.size() == 2 ? "two" : "three", fmt::join(values, " "),
                                   in_quotes(given.words.back())));
    }
    if (name == "weight" && formats::lower_case(given.text()) == "briggs") {
      if (next_ == words_.size() || !formats::to_number(words_[next_]))
        throw InputError(fmt::format("`{0}` lacks the robustness after briggs, as in `{0} briggs 0`", typed));
      given.words.push_back(value_for(typed));
    }
    std::erase_if(uses, [&](const Use& use) { return use.option == option; });
    uses.push_back({option, given});
  }

  bool read_common_flag(const std::string& typed, const std::string& flag) {
    const auto known = std::ranges::find(common_, flag.substr(0, flag.find('=')), &Option::name);
    if (known == common_.end()) return false;
    line.flags.push_back(flag);
    if (known->value.empty() || flag != known->name) return true;
    // An optional file name, as in `--png [FILE.png]`, ends as the flag does.
    const bool is_left_out =
        known->value.starts_with('[') &&
        (next_ == words_.size() || !formats::lower_case(words_[next_]).ends_with('.' + flag.substr(2)));
    if (!is_left_out) line.flags.back() += '=' + value_for(typed);
    return true;
  }

  const std::string& value_for(const std::string& typed) {
    if (next_ == words_.size() || words_[next_].empty())
      throw InputError(fmt::format("`{}` lacks a value; {}", typed, see_help));
    return words_[next_++];
  }

  const Words& words_;
  const std::vector<Option>& common_;
  std::size_t next_ = 0;
};

void set_defaults(RadioSettings& settings) {
  settings.is_wsclean = true;
  settings.updates_model = true;
  for (const OptionGroup& group : radio_option_table()) {
    for (const RadioOption& option : group.options) {
      if (!option.wsclean_default.empty()) option.set(settings, {"", {std::string(option.wsclean_default)}, true});
    }
  }
}

/// WSClean refuses these too. To pass over them would give other products than the line asks for.
void refuse_as_wsclean(const RadioSettings& settings) {
  const radio::Cleaning& cleaning = settings.cleaning;
  if (settings.saves_sources && !settings.cleans())
    throw InputError("`-save-source-list` has no components to list without an `-niter` above 0");
  if (settings.channels_out == 1 || cleaning.join_channels) return;
  if (cleaning.fit_spectral_pol > 0)
    throw InputError("`-fit-spectral-pol` needs `-join-channels`: channels that are cleaned apart share no spectrum");
  if (cleaning.deconvolution_channels > 0 && cleaning.deconvolution_channels < settings.channels_out)
    throw InputError("`-deconvolution-channels` below `-channels-out` needs `-join-channels` and `-fit-spectral-pol`");
}

std::string help_line(const std::string& usage, std::string_view help) {
  constexpr std::size_t column = 36;
  return usage.size() < column ? fmt::format("  {:<{}}{}\n", usage, column, help)
                               : fmt::format("  {}\n  {:<{}}{}\n", usage, "", column, help);
}

}  // namespace

WscleanLine read_wsclean_line(const Words& words, const std::vector<Option>& common) {
  LineReader reader(words, common);
  WscleanLine& line = reader.line;
  if (line.wish != WscleanLine::Wish::job) return line;
  RadioSettings& settings = line.settings;
  set_defaults(settings);
  for (const auto& [option, given] : reader.uses) {
    if (option->set != nullptr) option->set(settings, given);
    const std::string name = fmt::format("-{}", option->wsclean_names()[0]);
    if (name != "-j" && name != "-mem" && name != "-abs-mem") line.values[name] = given.words;
  }
  if (settings.paths.empty()) throw InputError(fmt::format("no Measurement Set follows the options; {}", see_help));
  line.values["the sets"] = settings.paths;
  for (const char* name : {"-size", "-scale"}) {
    if (!settings.predicts && !line.values.contains(name))
      throw InputError(fmt::format("`{}` is required; {}", name, see_help));
  }
  return line;
}

void complete_as_wsclean(RadioSettings& settings) {
  if (!settings.predicts) refuse_as_wsclean(settings);
  radio::Weighting& weighting = settings.weighting;
  if (weighting.weight == radio::Weighting::Scheme::natural || weighting.rank_filter < 1) weighting.rank_filter = 0;
  if (std::isinf(weighting.maxuv_l)) weighting.taper_tukey = 0;

  radio::Cleaning& cleaning = settings.cleaning;
  if (settings.makes_only_psf) cleaning.niter = 0;
  if (settings.makes_only_psf || settings.predicts) settings.continues = false;
  if (settings.channels_out == 1) cleaning.join_channels = false;
  if (!cleaning.join_channels) cleaning.fit_spectral_pol = 0;
  if (!cleaning.join_channels || cleaning.deconvolution_channels > settings.channels_out)
    cleaning.deconvolution_channels = 0;
  if (settings.polarizations() == 1) {
    cleaning.join_polarizations = false;
    if (cleaning.link_polarizations == settings.selection.stokes) cleaning.link_polarizations.clear();
  }
  settings.saves_sources = settings.saves_sources && settings.cleans();
  settings.updates_model = settings.updates_model && settings.cleans() && cleaning.mgain < 1;
  complete(settings);
}

std::string wsclean_help(const std::vector<Option>& common) {
  std::string text =
      "Usage: startile wsclean [OPTIONS] SET...\n"
      "   or: startile-wsclean [OPTIONS] SET...\n\n"
      "Images and cleans radio visibilities, with WSClean's options, defaults and files.\n"
      "An option takes one dash or two, its last use wins, and one that cannot act is passed over.\n"
      "Without a unit, -scale is in degrees, and tapers and beams are in arcseconds.\n";
  for (const OptionGroup& group : radio_option_table()) {
    std::string lines;
    for (const RadioOption& option : group.options) {
      if (option.wsclean.empty()) continue;
      std::string help(option.help);
      if (!option.wsclean_default.empty()) help += fmt::format(" (default {})", option.wsclean_default);
      const std::string usage =
          fmt::format("-{} {}", fmt::join(option.wsclean_names(), ", -"), fmt::join(option.wsclean_values(), " "));
      lines += help_line(usage.substr(0, usage.find_last_not_of(' ') + 1), help);
    }
    if (!lines.empty()) text += fmt::format("\n{}:\n{}", group.title, lines);
  }
  text += "\nStarTile's own flags, which may also follow the sets:\n";
  for (const Option& option : common)
    text += help_line(option.value.empty() ? option.name : option.name + ' ' + option.value, option.help);
  return text + help_line("-version, -help", "Prints the version, or this help");
}

std::string as_wsclean_option(std::string_view name, std::string_view value) {
  if (name == "memory") {
    const std::optional<double> mib = formats::to_number(value);
    return mib ? fmt::format("-abs-mem {:g}", std::ceil(*mib / 10.24) / 100) : "-abs-mem";
  }
  const std::string flag = formats::as_flag(name == "epsilon" ? "wgridder_accuracy" : name, "");
  std::string spelled = flag;
  for (const OptionGroup& group : radio_option_table()) {
    for (const RadioOption& option : group.options) {
      const formats::Words names = option.wsclean_names();
      if (!names.empty() && (option.native_flag() == flag || names[0] == flag.substr(2)))
        spelled = fmt::format("-{}", names[0]);
    }
  }
  return value.empty() ? spelled : fmt::format("{} {}", spelled, value);
}

}  // namespace startile::cli

#include <fmt/format.h>

#include <startile/apps/formats/paths.hpp>
#include <startile/apps/radio/commands/native_advice.hpp>
#include <startile/apps/radio/commands/option_table.hpp>

namespace startile::cli {

namespace {

/// Returns null if the command has no such flag.
const Option* flag_named(const Command& command, std::string_view flag) {
  const auto found = std::ranges::find_if(command.options, [&](const Option& option) {
    return flag.starts_with('-') && std::ranges::count(formats::split_fields(option.name, ','), flag) > 0;
  });
  return found == command.options.end() ? nullptr : &*found;
}

/// Returns the flag that stands for an option of WSClean, or nothing if the command has none.
std::string counterpart_of(const Command& command, const std::string& name) {
  const std::map<std::string, std::string> renamed{{"name", "-o"},
                                                   {"j", "--threads"},
                                                   {"mem", "--memory"},
                                                   {"abs-mem", "--memory"},
                                                   {"v", "--log"},
                                                   {"verbose", "--log"},
                                                   {"wgridder-accuracy", "--epsilon"},
                                                   {"channel-range", "--channels"},
                                                   {"update-model-required", "--update-model"}};
  std::string flag = renamed.contains(name) ? renamed.at(name) : "--" + name;
  for (const OptionGroup& group : radio_option_table()) {
    // The `--column` of `predict` is an output, so it must not be offered for `-data-column`.
    if (group.kind == OptionGroup::Kind::for_image && command.path[0] != "image") continue;
    for (const RadioOption& row : group.options) {
      if (!row.native.empty() && std::ranges::count(row.wsclean_names(), name) > 0) flag = row.native_flag();
    }
  }
  return flag_named(command, flag) != nullptr ? flag : "";
}

/// `next` follows the flag's value, and would be taken for an input.
void refuse_second_value(const std::string& flag, const std::string& value, const std::string& next) {
  const std::map<std::string, std::string> joints{
      {"--weight", " --robust "}, {"--size", "x"}, {"--interval", ":"}, {"--channels", ":"},
      {"--field", ","},           {"--spw", ","},  {"--centre", ","},   {"--multiscale-scales", ","}};
  if (!joints.contains(flag) || !formats::to_number(next) || formats::is_present(next)) return;
  if (flag == "--weight" ? formats::lower_case(value) != "briggs" : !formats::to_number(value)) return;
  throw InputError(fmt::format("`{0}` takes one word: write `{0} {1}{2}{3}`", flag, value, joints.at(flag), next));
}

}  // namespace

Translation refuse_wsclean_syntax(const Command& command, const std::vector<std::string>& words) {
  Translation same{"", words, {}, {}};
  if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) return same;
  for (std::size_t k = 0; k < words.size() && words[k] != "--"; ++k) {
    const std::string typed = words[k].substr(0, words[k].find('='));
    if (const Option* option = flag_named(command, typed)) {
      if (option->value.empty() || option->value.starts_with('[') || typed != words[k]) continue;
      if (++k + 1 < words.size()) refuse_second_value(typed, words[k], words[k + 1]);
    } else if (typed.starts_with('-')) {
      const std::string flag = counterpart_of(command, typed.substr(typed.starts_with("--") ? 2 : 1));
      if (flag.empty()) continue;
      throw InputError(fmt::format("`{0}` is not a flag of `{1}`, which has `{2}`; see `startile {1} --help`", typed,
                                   command.path[0], flag));
    }
  }
  return same;
}

}  // namespace startile::cli

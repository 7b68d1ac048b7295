#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <startile/apps/cli/command.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/session.hpp>

namespace startile::cli {

namespace {

/// Stands in for the optional file name of an option given without one.
constexpr std::string_view no_value = "\x01";

std::string key_of(const Option& option) { return option.name.substr(option.name.rfind(',') + 1); }

CLI::Option* declare(CLI::App& app, const Option& option) {
  const bool is_positional = !option.name.starts_with('-');
  if (!is_positional && option.value.empty())
    return app.add_flag(option.name)->description(option.help)->disable_flag_override();
  const bool is_list = option.name.ends_with("...");
  CLI::Option* declared = app.add_option(option.name.substr(0, option.name.find("...")))->description(option.help);
  declared->type_name(option.value)->required(option.required);
  if (is_list) return declared->expected(1, -1)->allow_extra_args();
  if (is_positional) return declared;
  return declared->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll
                                                      : CLI::MultiOptionPolicy::TakeLast);
}

/// `--png [FILE.png]` takes the next word only if it has that ending, so that it cannot swallow an input's name.
void fill_in_optional_values(const std::vector<Command>& commands, std::vector<std::string>& words) {
  std::map<std::string, std::string> endings;
  for (const Command& command : commands) {
    for (const Option& option : command.options) {
      if (!option.value.starts_with('[') || !option.value.ends_with(']')) continue;
      const std::size_t dot = option.value.rfind('.');
      endings[option.name] = option.value.substr(dot, option.value.size() - 1 - dot);
    }
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto ending = endings.find(words[i]);
    if (ending == endings.end()) continue;
    if (i + 1 == words.size() || !formats::lower_case(words[i + 1]).ends_with(ending->second))
      words[i] += fmt::format("={}", no_value);
  }
}

}  // namespace

bool Command::wraps_another() const { return !options.empty() && options[0].name == inner_command; }

std::string Arguments::text(const std::string& name, const std::string& absent) const {
  return has(name) && values.at(name).back() != no_value ? values.at(name).back() : absent;
}

Index Arguments::count(const std::string& name, Index absent, Index least, Index most) const {
  return has(name) ? parse_count(name, text(name), least, most) : absent;
}

double Arguments::number(const std::string& name, double absent, double least, double most) const {
  if (!has(name)) return absent;
  const double value = formats::to_number(text(name)).value_or(NAN);
  if (value >= least && value <= most) return value;
  throw InputError(fmt::format("`{}` is {}, and must be a number from {:g} to {:g}", name,
                               formats::in_quotes(text(name)), least, most));
}

int Arguments::choice(const std::string& name, const std::vector<std::string>& choices) const {
  const std::string given = formats::lower_case(text(name, choices[0]));
  const auto at = std::find_if(choices.begin(), choices.end(),
                               [&](const std::string& one) { return formats::lower_case(one) == given; });
  if (at != choices.end()) return static_cast<int>(at - choices.begin());
  throw InputError(fmt::format("`{}` is {}, and must be one of: {}", name, formats::in_quotes(text(name)),
                               fmt::join(choices, ", ")));
}

void Arguments::needs(const std::string& flag, const std::string& other) const {
  if (has(flag) && !has(other)) throw InputError(fmt::format("`{}` needs `{}`", flag, other));
}

void Arguments::drop_implied() {
  for (const std::string& flag : std::exchange(implied, {})) values.erase(flag);
}

namespace {

Parsed parse_flags(const std::vector<Command>& commands, std::vector<std::string> words) {
  CLI::App top("Tiled task graphs for astronomy and radar on CPUs, GPUs and MPI ranks.", "startile");
  top.set_version_flag("--version",
                       fmt::format("startile {} ({} flavour, StarPU {})", version(), flavour(), starpu_version()));
  std::map<std::vector<std::string>, CLI::App*> apps{{{}, &top}};
  std::map<const Option*, CLI::Option*> declared;
  for (const Command& command : commands) {
    CLI::App* parent = apps.at({command.path.begin(), command.path.end() - 1});
    CLI::App* app = apps[command.path] =
        parent->require_subcommand(0, 1)->add_subcommand(command.path.back(), command.help);
    for (const Option& option : command.options) declared[&option] = declare(*app, option);
  }

  std::vector<std::string> inner;
  const auto wraps = [&](const Command& command) {
    return !words.empty() && command.path[0] == words[0] && command.wraps_another();
  };
  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && std::ranges::any_of(commands, wraps)) {
    inner.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  fill_in_optional_values(commands, words);
  std::reverse(words.begin(), words.end());
  const auto chosen = [&] {
    std::vector<std::string> path;
    while (!apps.at(path)->get_subcommands().empty()) path.push_back(apps.at(path)->get_subcommands()[0]->get_name());
    return path;
  };
  const auto see_help = [&] {
    return fmt::format("see `startile {}{}--help`", fmt::join(chosen(), " "), chosen().empty() ? "" : " ");
  };
  try {
    top.parse(words);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    top.exit(request, text, text);
    return {nullptr, {}, text.str()};
  } catch (const CLI::ExtrasError&) {
    throw InputError(fmt::format("{} is not expected; {}", formats::in_quotes(top.remaining(true).at(0)), see_help()));
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; {}", error.what(), see_help()));
  }

  // A command under another also gets what was given to that one.
  const std::vector<std::string> path = chosen();
  Parsed parsed;
  for (const Command& command : commands) {
    if (command.path == path && command.run != nullptr) parsed.command = &command;
    for (const Option& option : command.options) {
      const CLI::Option* given = declared.at(&option);
      if (given->count() == 0) continue;
      parsed.arguments.values[key_of(option)] = given->results();
      if (given->results().back().empty()) throw InputError(fmt::format("`{}` is empty; {}", option.name, see_help()));
    }
  }
  if (parsed.command == nullptr) throw InputError("a command is missing; " + see_help());
  if (!inner.empty()) {
    if (parsed.arguments.has(inner_command))
      throw InputError(
          fmt::format("{} is not expected; {}", formats::in_quotes(parsed.arguments.text(inner_command)), see_help()));
    parsed.arguments.values[inner_command] = inner;
  }
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* given : apps.at(path)->parse_order()) {
    if (given->get_lnames().empty()) continue;
    parsed.arguments.in_order.emplace_back("--" + given->get_lnames()[0], given->results().at(taken[given]++));
  }
  return parsed;
}

}  // namespace

Parsed parse(const std::vector<Command>& commands, std::vector<std::string> words) {
  const auto foreign = std::ranges::find_if(commands, [&](const Command& command) {
    return command.translate != nullptr && !words.empty() && command.path[0] == words[0];
  });
  if (foreign == commands.end()) return parse_flags(commands, std::move(words));
  Translation own = foreign->translate(*foreign, {words.begin() + 1, words.end()});
  if (!own.text.empty()) return {nullptr, {}, own.text};
  own.flags.insert(own.flags.begin(), words[0]);
  Parsed parsed = parse_flags(commands, own.flags);
  Arguments& arguments = parsed.arguments;
  arguments.values.merge(own.values);
  for (const auto& [flag, value] : own.implied) {
    if (arguments.has(flag) || (flag == "--threads" && arguments.has("--machine"))) continue;
    arguments.values[flag] = {value};
    arguments.implied.insert(flag);
  }
  return parsed;
}

std::vector<Option> operator+(std::vector<Option> first, const std::vector<Option>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Option json_option() { return {"--json", "", "JSON instead of a table"}; }

Option no_mpi_option() { return {"--no-mpi", "", "Run on its own, even under a launcher"}; }

std::vector<Option> worker_options() {
  return {
      {"--devices", "LIST",
       "Where to compute: auto (the default), or any of cpu, cuda, hip, opencl, fpga, each with an optional :INDEX"},
      {"--bitstream", "FILE", "Compiled kernels for fpga. What it does not hold runs on the CPUs"},
      {"--threads", "N", "CPU workers per rank (default: the cores that it may use)"},
      {"--simd", "NAME", "Caps the instruction set: scalar, sse4, avx2, avx512 or neon"},
      {"--models", "DIR", "The store of performance models (default: $STARTILE_MODELS, else ~/.cache/startile)"},
      no_mpi_option()};
}

std::vector<Option> computing_options() {
  return worker_options() +
         std::vector<Option>{
             {"--tile", "N", "Equal tiles of this size (default: sized for each kind of worker)"},
             {"--sched", "NAME",
              "affinity, a StarPU policy, or a plug-in's path (default: lws on CPUs alone, else affinity)"},
             {"--predictor", "own|starpu", "Whose models the policy goes by (default own)"},
             {"--dry-run", "", "Predicts the time and memory, and writes nothing but the report"},
             {"--machine", "FILE", "With --dry-run: predicts for the machine that this JSON describes"},
             {"--memory", "MIB",
              "Bounds the data buffers of a rank (default 2048; reduce 1024; radio, batch and bench, half the host's)"},
             {"--report", "FILE", "Writes times, workers and transfers as JSON"},
             {"--trace", "FILE", "Writes every task as a trace that Perfetto opens"},
             {"--quiet", "", "No progress bar or summary"},
             {"--log", "", "Prints a timed line for each phase, and the summary"}};
}

}  // namespace startile::cli

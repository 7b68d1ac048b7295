// `startile wsclean`, which is `image` or `predict` behind WSClean's command line.
#include <fmt/format.h>

#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/radio/commands/options.hpp>
#include <startile/apps/radio/commands/wsclean_line.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/runtime/detail/system/host.hpp>

namespace startile::cli {

namespace {

std::map<std::string, std::string> implied_flags(const RadioSettings::Running& running) {
  std::map<std::string, std::string> flags;
  // A pipeline's `-j` is often that of a larger host, and more workers than cores would only slow the job.
  if (running.threads > 0 && running.threads <= std::ssize(detail::Host().allowed_cores()))
    flags["--threads"] = std::to_string(running.threads);
  double mib = HUGE_VAL;
  if (running.memory_gib > 0) mib = running.memory_gib * 1024;
  if (running.memory_percent > 0)
    mib = std::min(mib, running.memory_percent / 100 * static_cast<double>(detail::usable_memory_bytes() >> 20));
  if (std::isfinite(mib)) flags["--memory"] = fmt::format("{:.0f}", std::ceil(mib));
  if (running.is_quiet || running.is_verbose) flags[running.is_quiet ? "--quiet" : "--log"] = "true";
  return flags;
}

Translation translate(const Command& command, const std::vector<std::string>& words) {
  WscleanLine line = read_wsclean_line(words, command.options);
  Translation translation{"", std::move(line.flags), std::move(line.values), implied_flags(line.settings.running)};
  if (line.wish == WscleanLine::Wish::help) translation.text = wsclean_help(command.options);
  if (line.wish == WscleanLine::Wish::version)
    translation.text =
        fmt::format("startile {} ({} flavour), with the options of WSClean version 3.6\n", version(), flavour());
  return translation;
}

RadioSettings given_settings(const Inputs& inputs) {
  return read_wsclean_line({inputs.words().begin() + 1, inputs.words().end()}, inputs.command().options).settings;
}

RadioSettings wsclean_settings(const Inputs& inputs) {
  RadioSettings settings = given_settings(inputs);
  radio::Request request = radio_request(inputs);
  request.field = settings.request.field;
  if (request.method == radio::Method::wstack && !inputs.arguments().has("--epsilon"))
    request.epsilon = settings.request.epsilon;
  settings.request = request;
  complete_as_wsclean(settings);
  return settings;
}

void run(Driver& driver) {
  (given_settings(driver.inputs()).predicts ? run_prediction : run_imaging)(driver, wsclean_settings);
}

}  // namespace

Command wsclean_command() {
  return {.path = {"wsclean"},
          .help = "Runs a WSClean command line, as `startile-wsclean` does",
          .options = picture_options("the images", "PREFIX") + radio_options() + computing_options(),
          .run = run,
          .memory_mib = half_of_the_host,
          .is_job = true,
          .translate = translate,
          .spelling = as_wsclean_option};
}

}  // namespace startile::cli

#include <fmt/format.h>

#include <startile/apps/radio/commands/options.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::cli {

namespace {

std::vector<std::string> kernel_names() { return {"es", "kaiser-bessel", "gauss"}; }
std::vector<std::string> method_names() { return {"wstack", "wproj"}; }
std::vector<std::string> split_names() { return {"auto", "planes", "strips", "rows"}; }

}  // namespace

std::vector<Option> radio_options() {
  return {{"--field", "ID", "Default: the lowest that has rows"},
          {"--epsilon", "E", "For wstack: bounds the relative error, from 1e-12 to 0.1 (default 1e-5)"},
          {"--method", "NAME", "wstack (the default), or wproj, which is good to a few percent or better"},
          {"--w-planes", "P", "For wproj: its kernels (default: from the field and the largest w)"},
          {"--oversample", "O", "For wproj: the steps in a cell (default 16)"},
          {"--kernel", "NAME", "For wstack: es (the default), kaiser-bessel or gauss"},
          {"--split", "HOW", "How ranks share the job: auto (the default), planes, strips or rows"}};
}

radio::Request radio_request(const Inputs& inputs) {
  const Arguments& arguments = inputs.arguments();
  radio::Request request{.field = {},
                         .epsilon = arguments.number("--epsilon", 1e-5, 1e-12, 0.1),
                         .kernel = static_cast<radio::Kernel>(arguments.choice("--kernel", kernel_names())),
                         .tile = inputs.tile(),
                         .split = static_cast<radio::Split>(arguments.choice("--split", split_names())),
                         .method = static_cast<radio::Method>(arguments.choice("--method", method_names())),
                         .w_planes = arguments.count("--w-planes", 0, 1, radio::max_w_planes),
                         .oversample = static_cast<int>(arguments.count("--oversample", 16, 1, radio::max_oversample))};
  for (const std::string flag : {"--w-planes", "--oversample"}) {
    if (arguments.has(flag) && request.method != radio::Method::wproj)
      throw InputError("`" + flag + "` needs `--method wproj`");
  }
  if (request.method == radio::Method::wstack) return request;
  for (const std::string flag : {"--epsilon", "--kernel"}) {
    if (!arguments.has(flag)) continue;
    throw InputError("`" + flag + "` needs `--method wstack`: wproj has a kernel of its own, with errors of about 1%");
  }
  request.kernel = radio::Kernel::kaiser_bessel;  // The report names w-projection's own taper.
  return request;
}

std::vector<int> field_number(const Arguments& arguments) {
  if (!arguments.has("--field")) return {};
  return {static_cast<int>(arguments.count("--field", 0, 0, 1 << 30))};
}

void add_recording(Inputs& inputs, const std::string& path, const formats::Recording& recording, Use use) {
  inputs.add(path, use);
  for (const std::string& part : recording.parts) inputs.add(part, use);
  inputs.console().log(fmt::format("opened {}{}{}", path, recording.chosen.empty() ? "" : ": ", recording.chosen));
}

std::vector<radio::ChannelGroup> channel_groups(const Arguments& arguments, const radio::Observation& all) {
  const Index most = std::min(std::ssize(radio::distinct_frequencies(all)), most_channels_out);
  return radio::group_channels(all, arguments.count("--channels-out", 1, 1, most));
}

void ModelColumns::claim(Outputs& outputs) const {
  for (const std::string& path : paths) outputs.will_change(path);
  for (const formats::Recording& set : opened.sets) {
    for (const std::string& part : set.parts) outputs.will_change(part);
  }
}

ReportKeys radio_keys(const radio::Request& request, const std::vector<radio::Outcome>& outcomes) {
  const radio::Outcome whole = radio::combined(outcomes);
  const radio::Summary& all = whole.summary;
  return {{"method", method_names()[static_cast<std::size_t>(request.method)]},
          {"kernel", kernel_names()[static_cast<std::size_t>(request.kernel)]},
          {"w_planes", all.planes},
          {"support", all.support},
          {"oversampling", all.oversampling},
          {"grid_size", all.grid_nx},
          {"precision", all.is_double ? "double" : "single"},
          {"split", split_names()[static_cast<std::size_t>(all.split)]},
          {"passes", all.passes},
          {"samples", all.samples},
          {"dropped_samples", all.dropped_samples},
          {"components", whole.cleaned.components},
          {"major_cycles", whole.cleaned.major_cycles}};
}

}  // namespace startile::cli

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
  return {{"--epsilon", "E", "For wstack: bounds the relative error, from 1e-12 to 0.1 (default 1e-5)"},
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

void RadioTotals::add(const radio::Outcome& outcome) { channels_.push_back({outcome.summary, outcome.fringe}); }

void RadioTotals::add(const radio::ImagingResult& result, Index polarizations) {
  for (Index image = 0; image < std::ssize(result.outcomes); image += polarizations) add(result.outcomes[image]);
  major_cycles_ += result.major_cycles;
  rounds_ += result.rounds;
  components_ += result.components;
}

radio::Summary RadioTotals::summary() const {
  // The last channel gives the kernel and the grid, so it must be one that was gridded.
  std::vector<radio::Outcome> channels = channels_;
  std::ranges::stable_partition(channels, [](const radio::Outcome& outcome) { return outcome.summary.samples == 0; });
  return radio::combined(channels);
}

ReportKeys RadioTotals::keys(const radio::Request& request) const {
  const radio::Summary all = summary();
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
          {"components", components_},
          {"major_cycles", major_cycles_},
          {"rounds", rounds_}};
}

}  // namespace startile::cli

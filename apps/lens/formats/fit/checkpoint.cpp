#include <fmt/format.h>
#include <libdeflate.h>

#include <nlohmann/json.hpp>
#include <startile/apps/formats/binary.hpp>
#include <startile/apps/lens/formats/fit/checkpoint.hpp>

namespace startile::formats {

namespace {

constexpr std::string_view checkpoint_mark = "startile lens fit checkpoint ";
constexpr int checkpoint_version = 1;

std::string first_line_for(std::string_view body) {
  return fmt::format("{}{} {}\n", checkpoint_mark, checkpoint_version, checksum_of(body));
}

/// Calls `visit(name, member)` for each member of a state.
void for_each_member(auto& state, const auto& visit) {
  visit("evaluations", state.evaluations);
  visit("peaks", state.peaks);
  visit("curvatures", state.curvatures);
  visit("chains", state.chains);
  visit("metric", state.metric);
  visit("step", state.step);
  visit("length", state.length);
  visit("trajectories", state.trajectories);
  visit("windows", state.windows);
  visit("window_length", state.window_length);
  visit("window_start", state.window_start);
  visit("thinning", state.thinning);
  visit("tested_at", state.tested_at);
  visit("accepted", state.accepted);
  visit("draws", state.draws);
  visit("earlier_draws", state.earlier_draws);
}

}  // namespace

std::string checksum_of(std::string_view bytes, const std::string& earlier) {
  return fmt::format("{:08x}", libdeflate_crc32(std::stoul(earlier, nullptr, 16), bytes.data(), bytes.size()));
}

std::string checksum_of_file(const std::filesystem::path& path) {
  const BinaryFile file(path);
  return checksum_of(file.start(file.size()));
}

FitIdentity identity_of(const FitFile& file, const lens::FitRequest& request) {
  std::string checksums;
  for (const std::filesystem::path& path : file.par.files) checksums += checksum_of_file(path);
  const lens::Observations& observed = file.problem.observed;
  return {{"files", checksums},
          {"seed", std::to_string(request.seed)},
          {"starts", std::to_string(request.starts)},
          {"chains", std::to_string(request.chains)},
          {"forme", std::to_string(observed.forme)},
          {"sigpos", shortest(observed.sigpos_arcsec)},
          {"distinct", observed.is_distinct ? "yes" : "no"}};
}

std::string checkpoint_bytes(const FitIdentity& identity, const lens::FitState& state) {
  nlohmann::json json{{"identity", identity}};
  for_each_member(state, [&](const char* name, const auto& member) { json[name] = member; });
  std::string body;
  nlohmann::json::to_cbor(json, body);
  return first_line_for(body) + body;
}

bool is_checkpoint(const std::filesystem::path& path) {
  return BinaryFile(path).start(std::ssize(checkpoint_mark)) == checkpoint_mark;
}

lens::FitState read_checkpoint(const std::filesystem::path& path, const FitIdentity& identity) {
  const auto refuse = [&](const std::string& why) {
    Place{path.string()}.refuse(
        fmt::format("{}: give {} to begin again and replace it, or choose another folder", why, parameter("restart")));
  };
  const BinaryFile file(path);
  const std::string bytes = file.start(file.size());
  const std::string_view line = std::string_view(bytes).substr(0, bytes.find('\n') + 1);
  const std::string_view body = std::string_view(bytes).substr(line.size());
  const Words words = split_words(line.substr(std::min(line.size(), checkpoint_mark.size())));
  if (!words.empty() && to_number(words[0]) > checkpoint_version)
    refuse("a later version of StarTile wrote this checkpoint");
  if (line != first_line_for(body)) refuse("this checkpoint is damaged");
  lens::FitState state;
  FitIdentity saved;
  try {
    const nlohmann::json json = nlohmann::json::from_cbor(body);
    json.at("identity").get_to(saved);
    for_each_member(state, [&](const char* name, auto& member) { json.at(name).get_to(member); });
  } catch (const nlohmann::json::exception&) {
    refuse("this checkpoint is damaged");
  }
  for (const auto& [name, value] : identity) {
    if (saved[name] == value) continue;
    refuse(name == "files" ? "the model or one of its catalogues has changed since this checkpoint was written"
                           : fmt::format("this checkpoint is of a fit whose {} was {}, and it is now {}",
                                         parameter(name), in_quotes(saved[name]), in_quotes(value)));
  }
  return state;
}

}  // namespace startile::formats

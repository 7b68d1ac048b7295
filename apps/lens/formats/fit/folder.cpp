#include <fmt/format.h>

#include <startile/apps/formats/drawing/drawing.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/apps/formats/json_file.hpp>
#include <startile/apps/lens/formats/fit/corner.hpp>
#include <startile/apps/lens/formats/fit/folder.hpp>
#include <startile/apps/lens/formats/fit/tables.hpp>
#include <startile/runtime/detail/system/json_text.hpp>

namespace startile::formats {

namespace {

namespace fs = std::filesystem;

bool is_regular(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// Lenstool's files have the same names and layouts, and users edit ours. So fit.json lists the checksum of each file.
bool is_file_of_fit(const fs::path& path) {
  const fs::path summary = path.parent_path() / "fit.json";
  if (!is_regular(summary) || !starts_like(summary, {R"({"converged":*,"resumed":*)"})) return false;
  if (path == summary) return true;
  const JsonFile listed(summary, 16 << 20);
  const auto place = JsonFile::Json::json_pointer("/files") / path.filename().string();
  return listed.root().contains(place) && listed.root().at(place) == checksum_of_file(path);
}

std::string corner_name(Index page) { return page == 0 ? "corner.png" : fmt::format("corner-{}.png", page + 1); }

}  // namespace

lens::FitRequest request_for(const FitFile& file, lens::FitRequest request) {
  if (file.problem.parameters.empty()) {
    Place{file.par.files[0].string()}.refuse(
        "it has no free parameter: a fit needs a prior in a `limit`, as the input of a Lenstool run has");
  }
  request.least_rows = file.least_rows;
  request.is_best_only = request.is_best_only || file.is_best_only;
  return request;
}

FitFolder::FitFolder(fs::path path, const FitFile& file, const lens::FitRequest& request, double checkpoint_seconds)
    : path_(std::move(path)),
      file_(file),
      identity_(identity_of(file, request)),
      has_chain_(!request.is_best_only),
      interval_(checkpoint_seconds) {
  if (path_.empty()) throw InputError(parameter("output") + " is empty: name a folder");
  if (!path_.has_filename()) path_ = path_.parent_path();
  for (const char* name : {"best.par", "bestopt.par"}) {
    if (std::error_code ignored; fs::equivalent(file.par.files[0], path_ / name, ignored))
      throw InputError(fmt::format("{} is the fit's input, and would be its output too: choose another folder",
                                   (path_ / name).string()));
  }
  check_catalogue_paths(file, path_);
}

std::optional<lens::FitState> FitFolder::saved_state(bool restarts) const {
  const fs::path checkpoint = path_ / "checkpoint";
  if (std::error_code ignored; !fs::exists(checkpoint, ignored)) return std::nullopt;
  if (!is_checkpoint(checkpoint))
    throw InputError(checkpoint.string() +
                     " exists, and is not a fit's checkpoint: choose another folder, or remove that file first");
  if (restarts) return std::nullopt;
  return read_checkpoint(checkpoint, identity_);
}

void FitFolder::open(Outputs& outputs, const Ranks& ranks, bool is_dry) {
  const Index own_pages = has_chain_ ? corner_pages(file_.problem) : 0;
  // An earlier fit may have left more pages than this one has.
  const Index pages = ranks.from_root([&] {
    if (has_chain_) drawing::check_can_draw();
    std::error_code error;
    if (is_dry && !fs::exists(path_, error)) return Index{-1};
    outputs.make_folder(path_);
    Index count = own_pages;
    while (is_regular(path_ / corner_name(count))) ++count;
    return count;
  });
  if (pages < 0) return outputs.will_change(path_);
  const Replaces of_fit{"an unchanged file of the fit that its folder's fit.json describes", is_file_of_fit};
  for (const char* name : {"best.par", "bestopt.par", "bayes.dat", "bayes-unconverged.dat", "chires.dat", "fit.json"})
    files_[name] = outputs.create(path_ / name, of_fit);
  for (Index page = 0; page < pages; ++page)
    files_[corner_name(page)] = outputs.create(path_ / corner_name(page), of_fit);
}

void FitFolder::keep(const lens::FitState& state, const lens::FitProgress& progress) {
  if (kept_at_ && !progress.is_last && std::chrono::steady_clock::now() - *kept_at_ < interval_) return;
  detail::replace_file(path_ / "checkpoint", checkpoint_bytes(identity_, state));
  kept_at_ = std::chrono::steady_clock::now();
}

std::vector<std::string> FitFolder::write(const lens::FitRequest& request, const lens::FitResult& result) const {
  std::map<std::string, std::string> checksums;
  const auto append = [&](const std::string& name, std::string_view bytes) {
    files_.at(name)->append(bytes);
    std::string& checksum = checksums.try_emplace(name, "0").first->second;
    checksum = checksum_of(bytes, checksum);
  };
  append("best.par", best_par(file_, result, path_));
  append("bestopt.par", bestopt_par(file_, result, path_));
  append("chires.dat", chires_dat(file_, result));
  if (has_chain_) {
    write_bayes(file_, result, [&](std::string_view text) {
      append(result.is_converged ? "bayes.dat" : "bayes-unconverged.dat", text);
    });
    for (Index page = 0; page < corner_pages(file_.problem); ++page)
      append(corner_name(page), drawing::draw(corner_figure(file_, result, page), drawing::FileFormat::png));
  }
  nlohmann::ordered_json summary = fit_json(file_, request, result);
  summary["files"] = checksums;
  append("fit.json", detail::json_text(summary, 2) + '\n');

  for (const auto& [name, file] : files_) {
    if (!checksums.contains(name)) file->withdraw();
  }
  if (checksums.contains("bayes.dat") || !is_regular(path_ / "bayes.dat")) return {};
  return {fmt::format(
      "the earlier {} is removed, since it does not belong with the new files{}", (path_ / "bayes.dat").string(),
      request.resume ? ". The checkpoint still holds that chain, and the earlier command writes it again" : "")};
}

}  // namespace startile::formats

#include <fmt/format.h>

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/drawing/drawing.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>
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

bool is_fitted_model(const fs::path& path) {
  return is_regular(path) && BinaryFile(path).start(std::ssize(fitted_model_mark)) == fitted_model_mark;
}

/// Lenstool's files have the same names and layouts, so ours are known by their digits, or by the best.par beside them.
bool is_file_of_fit(const fs::path& path) {
  if (path.extension() == ".par") return is_fitted_model(path);
  if (path.extension() == ".json") return starts_like(path, {R"({"converged":*,"resumed":*)"});
  if (path.filename().string().starts_with("bayes"))
    return starts_like(path,
                       {"#Nsample#ln(Lhood)#*#Chi21?.????????e[-+]*", "#Nsample#ln(Lhood)#*#Chi21-?.????????e[-+]*"});
  return is_fitted_model(path.parent_path() / "best.par");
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
    fs::create_directories(path_, error);
    if (error) throw InputError(fmt::format("cannot make the folder {}: {}", path_.string(), error.message()));
    Index count = own_pages;
    while (is_regular(path_ / corner_name(count))) ++count;
    return count;
  });
  if (pages < 0) return outputs.will_change(path_);
  const Replaces of_fit{"a file that `startile lens fit` wrote", is_file_of_fit};
  for (const char* name : {"best.par", "bestopt.par", "bayes.dat", "bayes-unconverged.dat", "chires.dat", "fit.json"})
    files_[name] = outputs.create(path_ / name, of_fit);
  for (Index page = 0; page < pages; ++page) corners_.push_back(outputs.create(path_ / corner_name(page), of_fit));
}

void FitFolder::keep(const lens::FitState& state, const lens::FitProgress& progress) {
  if (kept_at_ && !progress.is_last && std::chrono::steady_clock::now() - *kept_at_ < interval_) return;
  detail::replace_file(path_ / "checkpoint", checkpoint_bytes(identity_, state));
  kept_at_ = std::chrono::steady_clock::now();
}

void FitFolder::write(const lens::FitRequest& request, const lens::FitResult& result) const {
  files_.at("best.par")->append(best_par(file_, result, path_));
  files_.at("bestopt.par")->append(bestopt_par(file_, result, path_));
  files_.at("chires.dat")->append(chires_dat(file_, result));
  files_.at("fit.json")->append(detail::json_text(fit_json(file_, request, result), 2) + '\n');
  for (const bool is_converged : {true, false}) {
    OutputFile& chain = *files_.at(is_converged ? "bayes.dat" : "bayes-unconverged.dat");
    if (has_chain_ && is_converged == result.is_converged) {
      write_bayes(file_, result, [&](std::string_view text) { chain.append(text); });
    } else {
      chain.withdraw();
    }
  }
  for (Index page = 0; page < std::ssize(corners_); ++page) {
    if (has_chain_ && page < corner_pages(file_.problem)) {
      corners_[page]->append(drawing::draw(corner_figure(file_, result, page), drawing::FileFormat::png));
    } else {
      corners_[page]->withdraw();
    }
  }
}

}  // namespace startile::formats

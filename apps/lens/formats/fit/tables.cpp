#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <startile/apps/lens/formats/bayes_columns.hpp>
#include <startile/apps/lens/formats/fit/tables.hpp>

namespace startile::formats {

namespace {

double length_of(const lens::Offset& offset) { return std::hypot(offset.x_arcsec, offset.y_arcsec); }

/// Returns the rms of one kind of offset, which is NaN if an image lacks it.
double rms_of(std::span<const lens::ImageFit> images, lens::Offset lens::ImageFit::*offset) {
  double sum = 0;
  for (const lens::ImageFit& image : images) sum += std::pow(length_of(image.*offset), 2);
  return std::sqrt(sum / static_cast<double>(images.size()));
}

std::string chires_cell(double value) { return std::isnan(value) ? "     N/A" : fmt::format(" {:7.2f}", value); }

/// Returns the columns from `chip` on. Lenstool's dx is positive to the East.
std::string chires_columns(std::span<const lens::ImageFit> images, bool is_sum) {
  double chi2 = 0;
  for (const lens::ImageFit& image : images) chi2 += image.chi2;
  const lens::Offset miss = is_sum ? lens::Offset{NAN, NAN} : images[0].miss;
  const double rms = rms_of(images, &lens::ImageFit::miss);
  return fmt::format(" {:9.2f}    0.00    0.00    0.00 {:7.3f}{}{}{}  {}\n", chi2,
                     rms_of(images, &lens::ImageFit::source_offset), chires_cell(rms), chires_cell(-miss.x_arcsec),
                     chires_cell(miss.y_arcsec), std::ranges::count(images, false, &lens::ImageFit::is_exact));
}

/// Returns the first `most` of the indices under `count`, by falling `size`.
std::vector<std::size_t> greatest(std::size_t count, std::size_t most, const auto& size) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), size);
  order.resize(std::min(count, most));
  return order;
}

/// Returns the names of the images for which the best model has no exact image.
std::vector<std::string> inexact_images(const FitFile& file, const lens::FitResult& result) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < file.images.size(); ++i) {
    if (!result.score.images[i].is_exact) names.push_back(file.images[i].id);
  }
  return names;
}

/// Returns a remark if the best value lies on one of the bounds that its prior sets for it.
std::string_view bound_remark(const lens::FitProblem& problem, std::size_t p, double best) {
  const lens::Bounds bounds = lens::bounds_of(problem, p);
  const lens::Prior& prior = problem.parameters[p].prior;
  const double near = 1e-7 * (bounds.most - bounds.least);
  if (!bounds.wraps && (best < bounds.least + near || best > bounds.most - near)) return "  best at a bound";
  return prior.kind == lens::Prior::Kind::gaussian && std::abs(best - prior.a) > 3 * prior.b - near
             ? "  best at 3 sigma of the prior"
             : "";
}

}  // namespace

std::vector<double> column_units(const lens::FitProblem& problem) {
  std::vector<double> units;
  units.reserve(problem.parameters.size());
  for (const lens::Parameter& parameter : problem.parameters)
    units.push_back(column_unit(problem.lens.model, parameter.variable));
  return units;
}

std::vector<double> bayes_rows(const FitFile& file, const lens::FitResult& result) {
  const std::vector<double> units = column_units(file.problem);
  std::vector<double> rows;
  for (std::size_t n = 0; n < result.chi2.size(); ++n) {
    rows.push_back(result.ln_likelihood[n]);
    for (std::size_t p = 0; p < units.size(); ++p) rows.push_back(result.samples[n * units.size() + p] / units[p]);
    rows.push_back(result.chi2[n]);
  }
  return rows;
}

void write_bayes(const FitFile& file, const lens::FitResult& result,
                 const std::function<void(std::string_view)>& append) {
  std::string text = "#Nsample\n#ln(Lhood)\n";
  for (const lens::Parameter& parameter : file.problem.parameters) text += fmt::format("#{}\n", parameter.name);
  text += "#Chi2\n";
  const std::vector<double> rows = bayes_rows(file, result);
  const std::size_t width = file.problem.parameters.size() + 2;
  for (std::size_t first = 0; first < rows.size(); first += width) {
    fmt::format_to(std::back_inserter(text), "1 {:.8e}\n", fmt::join(std::span(rows).subspan(first, width), " "));
    if (text.size() > 1 << 20) append(std::exchange(text, {}));
  }
  append(text);
}

std::string chires_dat(const FitFile& file, const lens::FitResult& result) {
  std::string text =
      "chi multiples\n N    ID    z   Narcs    chip    chix    chiy    chia   rmss     rmsi    dx      dy    nwarn\n";
  const std::span all(result.score.images);
  const std::vector<double> redshifts = redshifts_at(file.problem, best_values(result));
  for (std::size_t s = 0, first = 0; s < redshifts.size(); ++s) {
    const std::size_t count = file.problem.observed.systems[s].images.size();
    const auto row = [&](std::size_t from, std::size_t images) {
      text += fmt::format("{:2} {:>6} {:5.3f} {:3}{}", s, file.images[from].id, redshifts[s], images,
                          chires_columns(all.subspan(from, images), images > 1));
    };
    for (std::size_t i = first; i < first + count; ++i) row(i, 1);
    row(first, count);
    first += count;
  }
  return text + fmt::format(
                    "chimul             {0}log(Likelihood)    {1:10.2f}\n\nchitot        {2:9.2f}\nlog(Likelihood) "
                    "{1:10.2f}\n",
                    chires_columns(all, true), result.score.ln_likelihood, result.score.chi2);
}

nlohmann::ordered_json shared_pairs(const lens::Observations& observed, const lens::Score& score) {
  auto pairs = nlohmann::ordered_json::array();
  for (Index i = 0; i < std::ssize(score.images); ++i) {
    const Index other = score.images[i].shares_with;
    if (other >= 0 && other < i) pairs.push_back(std::array{observed.names[other], observed.names[i]});
  }
  return pairs;
}

nlohmann::ordered_json fit_json(const FitFile& file, const lens::FitRequest& request, const lens::FitResult& result) {
  nlohmann::ordered_json json{{"converged", result.is_converged},
                              {"resumed", request.resume.has_value()},
                              {"seed", request.seed},
                              {"chi2", result.score.chi2},
                              {"ln_likelihood", result.score.ln_likelihood},
                              {"dof", lens::degrees_of_freedom(file.problem)},
                              {"rms_image", rms_of(result.score.images, &lens::ImageFit::miss)},
                              {"shared", shared_pairs(file.problem.observed, result.score)},
                              {"inexact", inexact_images(file, result)},
                              {"chains", request.chains},
                              {"rows", result.chi2.size()},
                              {"acceptance", result.acceptance},
                              {"evaluations", result.evaluations}};
  for (const lens::Peak& peak : result.peaks) json["peaks"].push_back({{"chi2", peak.chi2}, {"weight", peak.weight}});
  const std::vector<double> units = column_units(file.problem);
  for (std::size_t p = 0; p < units.size(); ++p) {
    const lens::Marginal& m = result.parameters[p];
    json["parameters"].push_back({{"name", file.problem.parameters[p].name},
                                  {"best", m.best / units[p]},
                                  {"mean", m.mean / units[p]},
                                  {"std", m.std / units[p]},
                                  {"p16", m.spread[0] / units[p]},
                                  {"p50", m.spread[1] / units[p]},
                                  {"p84", m.spread[2] / units[p]},
                                  {"ess", m.ess},
                                  {"rhat", m.rhat}});
  }
  return json;
}

std::string fit_summary(const FitFile& file, const lens::FitResult& result) {
  const std::vector<double> units = column_units(file.problem);
  const bool has_chain = !result.chi2.empty();
  std::string text = fmt::format("{:<24}{:>13}", "parameter", "best");
  text += has_chain ? fmt::format("{:>13}{:>13}{:>8}{:>7}\n", "mean", "std", "ESS", "Rhat")
                    : fmt::format("{:>13}\n", "rough std");
  for (std::size_t p = 0; p < units.size(); ++p) {
    const lens::Marginal& m = result.parameters[p];
    text += fmt::format("{:<24}{:13.6g}", on_one_line(file.problem.parameters[p].name), m.best / units[p]);
    text += has_chain
                ? fmt::format("{:13.6g}{:13.3g}{:8.0f}{:>7.3f}", m.mean / units[p], m.std / units[p], m.ess, m.rhat)
                : fmt::format("{:13.3g}", m.std / units[p]);
    text += fmt::format("{}\n", bound_remark(file.problem, p, m.best));
  }
  const std::vector<lens::ImageFit>& images = result.score.images;
  const auto in_arcsec = [](double length) {
    return std::isnan(length) ? "no predicted image" : fmt::format("{:.3f} arcsec", length);
  };
  const double rms = rms_of(images, &lens::ImageFit::miss);
  text += fmt::format("\nThe best model has chi2 {:.2f} for {} degrees of freedom{}. Its worst images:\n",
                      result.score.chi2, lens::degrees_of_freedom(file.problem),
                      std::isnan(rms) ? "" : ", and an rms of " + in_arcsec(rms));
  for (const std::size_t i : greatest(images.size(), 5, [&](std::size_t n) { return images[n].chi2; }))
    text += fmt::format("  {:<10} chi2 {:.2f}, {}\n", on_one_line(file.images[i].id), images[i].chi2,
                        in_arcsec(length_of(images[i].miss)));
  std::vector<std::string> shared;
  for (const std::array<std::string, 2> pair : shared_pairs(file.problem.observed, result.score))
    shared.push_back(on_one_line(pair[0] + " and " + pair[1]));
  if (!shared.empty()) text += fmt::format("It predicts one image where two are seen: {}\n", fmt::join(shared, "; "));
  if (const std::vector<std::string> inexact = inexact_images(file, result); !inexact.empty())
    text += on_one_line(fmt::format("It has no exact image for {}", fmt::join(inexact, ", "))) + '\n';
  return text;
}

std::string why_unconverged(const FitFile& file, const lens::FitRequest& request, const lens::FitResult& result) {
  const std::vector<lens::Marginal>& all = result.parameters;
  std::vector<std::string> slowest;
  for (const std::size_t p :
       greatest(all.size(), 3, [&](std::size_t n) { return std::pair(-all[n].ess, all[n].rhat); }))
    slowest.push_back(
        fmt::format("{} (Rhat {:.3f}, ESS {:.0f})", file.problem.parameters[p].name, all[p].rhat, all[p].ess));
  const Index rows = std::ssize(result.chi2);
  return fmt::format(
      "the fit has not converged in {:g} s. It needs an Rhat under {} and an ESS of {:g}{}, and the slowest parameters "
      "are {}",
      request.max_seconds, lens::converged_rhat, request.ess,
      rows < request.least_rows ? fmt::format(", with {} rows where it has {}", request.least_rows, rows) : "",
      fmt::join(slowest, ", "));
}

}  // namespace startile::formats

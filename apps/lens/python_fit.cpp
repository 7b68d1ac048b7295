#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/lens/formats/fit/folder.hpp>
#include <startile/apps/lens/formats/fit/tables.hpp>
#include <startile/apps/lens/python_values.hpp>
#include <startile/runtime/detail/system/json_text.hpp>

namespace startile::python::lens_values {

namespace {

using formats::FitFile;

/// Returns each parameter's name, whether its prior is Gaussian, the prior's two numbers, and the least and the
/// greatest value. All values in Python have the units of bayes.dat.
nb::list parameters_of(const FitFile& file) {
  const std::vector<double> units = formats::column_units(file.problem);
  nb::list rows;
  for (std::size_t p = 0; p < units.size(); ++p) {
    const auto& [name, variable, prior, systems] = file.problem.parameters[p];
    const lens::Bounds bounds = lens::bounds_of(file.problem, p);
    rows.append(nb::make_tuple(to_bytes(name), prior.kind == lens::Prior::Kind::gaussian, prior.a / units[p],
                               prior.b / units[p], bounds.least / units[p], bounds.most / units[p]));
  }
  return rows;
}

/// `values` has whole rows.
std::vector<double> in_own_units(const FitFile& file, std::vector<double> values) {
  const std::vector<double> units = formats::column_units(file.problem);
  for (std::size_t n = 0; n < values.size(); ++n) values[n] *= units.at(n % units.size());
  return values;
}

/// Returns the model's values, and the redshifts of the systems that have a `z_m_limit`.
nb::tuple sample_at(const FitFile& file, const std::vector<double>& row) {
  const std::vector<double> values = in_own_units(file, row);
  const lens::Model model = file.problem.family().at(values).model;
  formats::Redshifts redshifts = formats::fitted_redshifts(file.par);
  for (const auto& [first, z] : formats::limited_redshifts(file, values)) redshifts[first->system] = z;
  return nb::make_tuple(values_of(model), to_dict(redshifts));
}

/// Returns a row for each model: its chi2, its log-likelihood, and perhaps its gradient.
Doubles scores_at(Job& job, const FitFile& file, const Array<const double, 2>& rows, bool with_gradient) {
  const std::vector<double> values = in_own_units(file, {rows.data(), rows.data() + rows.size()});
  const std::vector<double> units = formats::column_units(file.problem);
  const Shape shape{static_cast<Index>(rows.shape(1)), static_cast<Index>(rows.shape(0))};
  std::vector<double> answer;
  run(job, [&](Graph& graph) {
    for (const lens::Score& score :
         lens::LikelihoodJob(file.problem, {values.data(), shape}, {with_gradient}).run(graph)) {
      answer.insert(answer.end(), {score.chi2, score.ln_likelihood});
      std::ranges::transform(score.gradient, units, std::back_inserter(answer), std::multiplies());
    }
  });
  return to_numpy(std::move(answer));
}

lens::FitRequest fit_request_of(const FitFile& file, const nb::dict& given) {
  return formats::request_for(file, {.seed = nb::cast<std::uint64_t>(given["seed"]),
                                     .starts = nb::cast<Index>(given["starts"]),
                                     .chains = nb::cast<Index>(given["chains"]),
                                     .ess = nb::cast<double>(given["ess"]),
                                     .is_best_only = nb::cast<bool>(given["best_only"]),
                                     .max_seconds = nb::cast<double>(given["max_seconds"])});
}

/// Returns fit.json, the warnings, and the rows of bayes.dat without their first column. All three are
/// empty on other ranks than rank 0.
nb::tuple run_fit(Job& job, const FitFile& file, const nb::dict& given, const std::optional<nb::bytes>& output,
                  const nb::object& progress) {
  lens::FitRequest request = fit_request_of(file, given);
  const bool restarts = nb::cast<bool>(given["restart"]);
  std::optional<formats::FitFolder> folder;
  if (output) folder.emplace(to_text(*output), file, request, nb::cast<double>(given["checkpoint_seconds"]));
  request.on_round = [&, tells = !progress.is_none()](const lens::FitState& state, const lens::FitProgress& now) {
    if (folder) folder->keep(state, now);
    if (!tells) return;
    const nb::gil_scoped_acquire acquire;
    progress(now.is_warming_up, now.best_chi2, now.rhat, now.ess, now.seconds_left);
  };
  lens::FitResult result;
  std::vector<std::string> warnings;
  run(job, [&](Graph& graph) {
    const Ranks& ranks = graph.ranks();
    Outputs outputs(ranks, file.par.files);
    std::optional<lens::FitJob> fit;
    ranks.together([&] {
      if (folder && ranks.is_root()) request.resume = folder->saved_state(restarts);
      fit.emplace(file.problem, request);
    });
    if (folder) folder->open(outputs, ranks);
    result = fit->run(graph);
    ranks.together([&] {
      if (folder && ranks.is_root()) warnings = folder->write(request, result);
    });
    outputs.commit();
  });
  if (result.parameters.empty()) return nb::make_tuple("", nb::list(), to_numpy({}));
  if (!result.is_converged) warnings.push_back(formats::why_unconverged(file, request, result));
  return nb::make_tuple(detail::json_text(formats::fit_json(file, request, result)), to_list(warnings),
                        to_numpy(formats::bayes_rows(file, result)));
}

}  // namespace

void bind_lens_fit(nb::module_& module) {
  const auto make = [](FitFile* memory, const nb::bytes& path, std::optional<int> forme, std::optional<double> sigpos,
                       bool is_distinct) {
    new (memory) FitFile(formats::read_fit_file(to_text(path), {forme, sigpos, is_distinct}));
  };
  nb::class_<FitFile>(module, "FitFile")
      .def("__init__", make, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("par", [](const FitFile& file) { return file.par; })
      .def("identity",
           [](const FitFile& file) { return detail::json_text(nlohmann::json(formats::identity_of(file, {}))); })
      .def("forme", [](const FitFile& file) { return file.problem.observed.forme; })
      .def("parameters", parameters_of)
      .def("sample", sample_at);
  module.def("scores", scores_at);
  module.def("fit", run_fit, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace startile::python::lens_values

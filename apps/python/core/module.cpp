// Sessions, graphs, reports and errors.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <nlohmann/json.hpp>
#include <startile/apps/python/core/core.hpp>
#include <startile/runtime/detail/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/report.hpp>

namespace startile::python {

namespace {

using Runtime = Closable<Session>;

Runtime start(const std::string& devices, int threads, const std::string& simd, const std::string& sched,
              Index memory_bytes, const nb::bytes& models, std::optional<int> communicator) {
  SessionOptions options{devices, threads, simd, sched, memory_bytes, std::string(models.c_str(), models.size())};
  const nb::gil_scoped_release release;
  options.ranks = communicator ? Ranks::of_communicator(*communicator) : Ranks();
  return Runtime(std::make_unique<Session>(options));
}

/// While the interpreter is ending its daemon threads' calls. Only a thread with the GIL touches it.
bool ends_calls = false;

/// A graph calls it while it waits. It seldom takes the GIL, which another thread may be slow to give up.
struct SignalCheck {
  double last = detail::now();

  void operator()(double /*fraction*/) {
    if (detail::now() - last < 0.05) return;
    const nb::gil_scoped_acquire acquire;
    last = detail::now();
    if (ends_calls) PyErr_SetNone(PyExc_SystemExit);
    if (ends_calls || PyErr_CheckSignals() != 0) throw nb::python_error();
  }
};

Job open_job(Runtime& runtime, bool alone) {
  const nb::gil_scoped_release release;
  return Job(std::make_unique<GraphWithState>(runtime.get(), GraphOptions{.alone = alone, .progress = SignalCheck()}));
}

nb::str text_of(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(error.exit_code() == InputError::code ? PyExc_ValueError : PyExc_RuntimeError,
                    text_of(error.what()).ptr());
  }
}

void bind_runtime(nb::module_& module) {
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.def("version", version);
  module.def("end_calls", [](bool ends) { ends_calls = ends; });
  nb::class_<Run>(module, "Run").def("report", [](const Run& run, const std::string& name, double seconds) {
    return text_of(report(run, {name}, seconds).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  });
  nb::class_<Job>(module, "Job").def("close", &Job::close).def("is_open", &Job::is_open).def("take_run", [](Job& job) {
    return std::move(job.get().last);
  });
  nb::class_<Runtime>(module, "Session")
      .def("close", &Runtime::close)
      .def("open", open_job)
      .def("save_models", [](Runtime& runtime) { runtime.get().save_models(); })
      .def("take_warnings", [](Runtime& runtime) {
        nb::list all;
        for (const std::string& warning : runtime.get().take_warnings()) all.append(text_of(warning));
        return all;
      });
  module.def("start", start, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace

}  // namespace startile::python

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, module) {
  using namespace startile::python;
  bind_runtime(module);
  bind_radio(module);
  bind_lens(module);
  bind_sar(module);
  bind_fields(module);
}

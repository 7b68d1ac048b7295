// Sessions, graphs, reports and errors. Their lifetimes are kept here, since Ctrl-C can stop Python at any line.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <new>
#include <nlohmann/json.hpp>
#include <startile/apps/python/core/core.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/report.hpp>
#include <thread>

namespace startile::python {

struct JobState {
  std::mutex mutex;
  std::atomic<std::thread::id> runner;
  std::atomic<bool> is_open = true;
  std::optional<Graph> graph;
  std::shared_ptr<void> kept;
  Run last;

  /// The caller holds the mutex.
  void clear() {
    is_open = false;
    kept.reset();
    graph.reset();
  }
  void close() {
    const std::lock_guard lock(mutex);
    clear();
  }
};

namespace {

// The GIL guards these.
pid_t owner = 0;
std::optional<std::thread::id> exiting_thread;
int threads_without_gil = 0;

struct Closed : std::exception {};

/// Ending would wait for workers that a forked child does not have, or at exit for ranks that may never come.
bool must_leak() { return exiting_thread || getpid() != owner; }

void leave_if_exiting() {
  if (!exiting_thread || exiting_thread == std::this_thread::get_id()) return;
  PyErr_SetNone(PyExc_SystemExit);
  throw nb::python_error();
}

/// A graph calls it while it waits. It seldom takes the GIL, which another thread may be slow to give up.
struct SignalCheck {
  double last = detail::now();

  void operator()(double /*fraction*/) {
    if (detail::now() - last < 0.05) return;
    const nb::gil_scoped_acquire acquire;
    last = detail::now();
    leave_if_exiting();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
};

/// Python lets one thread at a time use it.
class Runtime {
 public:
  Runtime(const std::string& devices, int threads, const std::string& simd, const std::string& sched,
          Index memory_bytes, const nb::bytes& models, std::optional<int> communicator) {
    SessionOptions options{devices, threads, simd, sched, memory_bytes, std::string(models.c_str(), models.size())};
    owner = getpid();
    const WithoutGil released;
    options.ranks = communicator ? Ranks::of_communicator(*communicator) : Ranks();
    session_ = std::make_unique<Session>(options);
  }
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime() { must_leak() ? static_cast<void>(session_.release()) : end(); }

  [[nodiscard]] Session* session() const { return session_.get(); }

  Job open(bool alone, std::optional<int> gpu) {
    std::erase_if(jobs_, [](const std::weak_ptr<JobState>& job) { return job.expired(); });
    auto state = std::make_shared<JobState>();
    jobs_.push_back(state);
    const WithoutGil released;
    state->graph.emplace(*session_, GraphOptions{.alone = alone, .progress = SignalCheck(), .gpu = gpu});
    return Job(std::move(state));
  }

  /// It waits for the runs that have begun.
  void close() {
    for (const std::weak_ptr<JobState>& job : jobs_) {
      if (const auto state = job.lock(); state && state->runner == std::this_thread::get_id())
        throw MachineError("the runtime cannot be restarted from within a call, as by a signal handler");
    }
    const WithoutGil released;
    end();
  }

 private:
  void end() {
    for (const std::weak_ptr<JobState>& job : jobs_) {
      if (const auto state = job.lock()) state->close();
    }
    session_.reset();
  }

  std::unique_ptr<Session> session_;
  std::vector<std::weak_ptr<JobState>> jobs_;
};

/// The program's flags become keywords.
nb::str text_of(std::string words) {
  for (std::size_t at = 0; (at = words.find("--", at)) != std::string::npos; ++at) {
    if (at == 0 || words[at - 1] == '`' || words[at - 1] == ' ') words.erase(at, 2);
  }
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(words.data(), std::ssize(words), "replace"));
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(error.exit_code() == InputError::code ? PyExc_ValueError : PyExc_RuntimeError,
                    text_of(error.what()).ptr());
  }
}

}  // namespace

WithoutGil::WithoutGil() {
  leave_if_exiting();
  ++threads_without_gil;
  thread_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  PyEval_RestoreThread(thread_);
  --threads_without_gil;
}

Job::~Job() {
  if (!state_) return;
  must_leak() ? static_cast<void>(new (std::nothrow) std::shared_ptr(std::move(state_))) : state_->close();
}

void Job::run(const std::function<void(Graph&, std::shared_ptr<void>&)>& body) {
  JobState& own = *state_;
  const WithoutGil released;
  const std::lock_guard lock(own.mutex);
  if (!own.graph) throw Closed();
  own.runner = std::this_thread::get_id();
  try {
    own.graph->run([&] { body(*own.graph, own.kept); });
    own.last = own.graph->finish();
  } catch (...) {
    own.runner = std::thread::id();
    own.clear();
    throw;
  }
  own.runner = std::thread::id();
}

void bind_runtime(nb::module_& module) {
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  const nb::exception<Closed> closed(module, "Closed");
  module.def("version", version);
  module.def("begin_exit", [] { exiting_thread = std::this_thread::get_id(); });
  module.def("is_busy", [] { return threads_without_gil > 0; });
  module.def("run_without_graph", [](double seconds) {
    Run run;
    run.seconds.compute = seconds;
    run.ranks.resize(1);
    return run;
  });
  nb::class_<Run>(module, "Run").def("report", [](const Run& run, const std::string& name, double seconds) {
    return startile::detail::json_text(report(run, {name}, seconds));
  });
  nb::class_<Job>(module, "Job")
      .def("close",
           [](Job& job) {
             const WithoutGil released;
             job.state().close();
           })
      .def("is_open", [](Job& job) { return job.state().is_open.load(); })
      .def("take_run", [](Job& job) { return std::move(job.state().last); });
  nb::class_<Runtime>(module, "Session")
      .def(nb::init<const std::string&, int, const std::string&, const std::string&, Index, const nb::bytes&,
                    std::optional<int>>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("close", &Runtime::close)
      .def("is_open", [](Runtime& runtime) { return runtime.session() != nullptr; })
      .def("open", &Runtime::open, nb::arg(), nb::arg().none())
      .def("save_models", [](Runtime& runtime) { runtime.session()->save_models(); })
      .def("take_warnings", [](Runtime& runtime) {
        nb::list all;
        for (const std::string& warning : runtime.session()->take_warnings()) all.append(text_of(warning));
        return all;
      });
}

}  // namespace startile::python

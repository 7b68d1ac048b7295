#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <startile/runtime/detail/session/allotment.hpp>
#include <startile/runtime/detail/system/file_map.hpp>
#include <startile/runtime/detail/system/process.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/output.hpp>
#include <startile/runtime/session.hpp>

namespace startile {

namespace {

pid_t claimant = 0;

/// A forked child that has not yet become another program must leave its parent's files alone.
void remove_own_temporaries() {
  if (getpid() == claimant) remove_temporaries();
}

/// Cleans up, and then lets the signal take its usual course.
void crash(int signal_number) {
  remove_own_temporaries();
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, signal_number);
  std::signal(signal_number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  std::raise(signal_number);
}

void leave(int signal_number) {
  if (getpid() != claimant || !detail::WholeStep::defers(signal_number)) detail::end_by_signal(signal_number);
}

/// Otherwise the next file to be opened would take a closed stream's number, and receive the text meant for it.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

void bus_error(int signal_number, siginfo_t* cause, void*) {
  if (cause->si_code <= 0 || !detail::FileMap::survive_loss_at(cause->si_addr)) crash(signal_number);
}

}  // namespace

void detail::end_by_signal(int signal_number) noexcept {
  prctl(PR_SET_DUMPABLE, 0);
  crash(signal_number);
  _exit(128 + signal_number);  // The first process of a container survives its own signals.
}

void claim_process() {
  fill_closed_streams();
  claimant = getpid();
  detail::owns_process = true;
  for (const int number :
       {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGIO, SIGPWR}) {
    if (std::signal(number, leave) == SIG_IGN && number == SIGHUP) std::signal(number, SIG_IGN);  // nohup
  }
  for (const int number : {SIGABRT, SIGSEGV, SIGFPE, SIGILL, SIGSYS}) std::signal(number, crash);
  struct sigaction on_bus_error = {};
  on_bus_error.sa_sigaction = bus_error;
  on_bus_error.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &on_bus_error, nullptr);
  // A library may call `exit`, as PoCL's compiler does on a full disk.
  std::atexit(remove_own_temporaries);
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and the message names the file.
  // Outputs are fastest if they stay open until they are renamed, and a Measurement Set that is written holds some 30
  // files.
  constexpr rlim_t most_files = 1 << 18;
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < most_files) {
    files.rlim_cur = std::min<rlim_t>(files.rlim_max, most_files);
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // hwloc's plug-ins would load every GPU and OpenCL driver.
  setenv("HWLOC_PLUGINS_PATH", "/dev/null", 0);
  // A failing rank has said all that is needed in its one line.
  setenv("OMPI_MCA_orte_execute_quiet", "1", 0);
}

}  // namespace startile

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <startile/apps/cli/child.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <thread>

namespace startile::cli {

namespace {

/// It leaves the process unreaped, so that its group's number cannot pass to another.
bool ends_within(pid_t child, double seconds) {
  for (const double start = detail::now(); detail::now() - start < seconds;) {
    siginfo_t info{};
    if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == child) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace

Ending run_child(const std::vector<std::string>& words, const std::filesystem::path& log, double timeout_seconds) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  const int errors = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (errors < 0) throw MachineError(fmt::format("cannot write {}: {}", log.string(), std::strerror(errno)));
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    setpgid(0, 0);
    for (const int number : {SIGTERM, SIGPIPE}) std::signal(number, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    if (getppid() == parent) execvp(argv[0], argv.data());
    _exit(127);
  }
  close(errors);
  if (child < 0) throw MachineError(fmt::format("cannot start a process: {}", std::strerror(errno)));
  setpgid(child, child);
  const bool is_in_time = ends_within(child, timeout_seconds);
  if (!is_in_time) {
    kill(-child, SIGTERM);
    ends_within(child, 5);
  }
  kill(-child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  if (!is_in_time) return Ending::timeout;
  if (status == 0) return Ending::ok;
  std::ofstream(log, std::ios::app) << (WIFSIGNALED(status) ? fmt::format("{}\n", strsignal(WTERMSIG(status)))
                                                            : fmt::format("Exit code {}\n", WEXITSTATUS(status)));
  return Ending::failed;
}

bool can_run(const std::string& program) {
  if (program.find('/') != std::string::npos) return access(program.c_str(), X_OK) == 0;
  const std::string folders = detail::environment("PATH");
  return std::ranges::any_of(formats::split_fields(folders, ':'), [&](std::string_view folder) {
    return access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0;
  });
}

}  // namespace startile::cli

// startile_tests [GoogleTest's flags] [--devices LIST] [--threads N] [--simd NAME] [--sched NAME] [--bitstream FILE]
#include <fstream>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::test {

namespace {
SessionOptions options;
std::optional<Session> running;
}  // namespace

Session& session() { return running ? *running : running.emplace(options); }

std::filesystem::path data_folder(const std::string& name) {
  const std::string chosen = detail::environment("STARTILE_DATA");
  const auto folder = std::filesystem::path(chosen.empty() ? STARTILE_DEFAULT_DATA : chosen) / name;
  return std::filesystem::is_directory(folder) ? folder : std::filesystem::path();
}

bool data_is_required() { return detail::environment("CI") == "true"; }

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "startile-test-XXXXXX";
  path = mkdtemp(name.data());
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void ScratchFolder::write(const std::filesystem::path& name, const std::string& contents) const {
  std::filesystem::create_directories((path / name).parent_path());
  std::ofstream(path / name) << contents;
}

}  // namespace startile::test

int main(int argc, char** argv) {
  using namespace startile::test;
  testing::InitGoogleTest(&argc, argv);
  // The tests of a guest need a process that the library does not own.
  if (!GTEST_FLAG_GET(filter).starts_with("GpuGuest.")) startile::claim_process();
  const ScratchFolder store;
  options.devices = "cpu";
  options.models = store.path;
  for (int i = 1; i + 1 < argc; i += 2) {
    const std::string flag = argv[i];
    if (flag == "--devices") options.devices = argv[i + 1];
    if (flag == "--threads") options.threads = std::stoi(argv[i + 1]);
    if (flag == "--simd") options.simd = argv[i + 1];
    if (flag == "--sched") options.sched = argv[i + 1];
    if (flag == "--bitstream") options.bitstream = argv[i + 1];
  }
  const int status = RUN_ALL_TESTS();
  running.reset();
  return status;
}

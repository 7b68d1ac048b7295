#include <fnmatch.h>

#include <sstream>
#include <startile/apps/fields/domain.hpp>
#include <startile/apps/formats/binary.hpp>
#include <startile/codelets/fields/list.hpp>

namespace startile::cli {

namespace {

/// The plain table starts with a snapshot's name, which may be any text. So it is known by its first two lines, and
/// notes that quote such a table further down do not count.
bool holds_plain_table(const formats::BinaryFile& file) {
  std::istringstream lines(file.start(1 << 16));
  std::string title;
  std::string heading;
  std::getline(std::getline(lines, title), heading);
  std::erase(heading, ' ');
  return heading.starts_with("fieldcountnaninf") &&
         fnmatch("*: [0-9]* x [0-9]* x [0-9]* cells*", title.c_str(), 0) == 0;
}

bool is_own_table(const std::filesystem::path& path) {
  return formats::starts_like(path, {R"(source,time,field,*)", R"({"snapshots":\[{"source":*)"}) ||
         holds_plain_table(formats::BinaryFile(path));
}

}  // namespace

Domain fields_domain() {
  return {.commands = {reduce_command()},
          .is_own_table = is_own_table,
          .workloads = bench::fields_workloads,
          .in_mixed = {"box512-host", 1},
          .calibration_name = "reduce",
          .exercises = calibration::fields_exercises,
          .file_jobs = calibration::fields_file_jobs,
          .codelet_loads = fields::detail::listed_loads,
          .fpga_programs = fields::detail::listed_fpga_programs};
}

}  // namespace startile::cli

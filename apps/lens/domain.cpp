#include <startile/apps/formats/binary.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/codelets/lens/list.hpp>

namespace startile::cli {

namespace {

/// Region files are known by their last line, since the first polygon may be megabytes long.
bool holds_curve_regions(const formats::BinaryFile& file) {
  constexpr std::string_view last = "tag={caustic}\n";
  std::string end(last.size(), ' ');
  if (file.start(4) != "fk5\n" || file.size() < std::ssize(end)) return false;
  file.read(file.size() - std::ssize(end), std::ssize(end), end.data());
  return end == last;
}

bool is_own_table(const std::filesystem::path& path) {
  const auto starts = {R"(#xyalphax*)",  // points
                       R"({"points":\[{"x":*,"alphax*)",
                       R"({"points":\[]})",
                       R"(#source*muparitykinddelay_days*)",  // images
                       R"(#none)",
                       R"({"images":\[{"source":*"parity":*)",
                       R"({"images":\[]})",
                       R"({"curves":\[{"closed":*)",  // curves
                       R"({"curves":\[]})",
                       R"(#curveclosedxycaustic_xcaustic_y*)",
                       R"(fk5)",
                       R"(#idsystemzxymudxdy*)",  // check
                       R"({"n_systems":*,"n_images":*)",
                       R"(#x*,y*#radiusradius_kpcmass*)",  // mass
                       R"({"x":*,"masses":\[{"radius":*)"};
  return formats::starts_like(path, starts) || holds_curve_regions(formats::BinaryFile(path));
}

}  // namespace

Domain lens_domain() {
  return {.commands = {{{"lens"}, "Strong lensing by galaxy clusters, from Lenstool models", {}},
                       lens_maps_command(),
                       lens_points_command(),
                       lens_images_command(),
                       lens_curves_command(),
                       lens_check_command(),
                       lens_mass_command(),
                       lens_fit_command()},
          .is_own_table = is_own_table,
          .workloads = bench::lens_workloads,
          .in_mixed = {"cluster-2000", 1},
          .calibration_name = "lens",
          .exercises = calibration::lens_exercises,
          .file_jobs = calibration::lens_file_jobs,
          .codelet_loads = lens::detail::listed_loads,
          .fpga_programs = lens::detail::listed_fpga_programs};
}

}  // namespace startile::cli

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <startile/apps/cli/driver.hpp>
#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/runtime/detail/execution/bitstream.hpp>

namespace startile::cli {

namespace fs = std::filesystem;

namespace {

std::string command_lines(const std::vector<FpgaProgram>& programs) {
  std::string intel;
  std::string amd;
  for (const auto& [name, source, kernels] : programs) {
    intel += fmt::format("aoc -DST_INTEL -board=\"$BOARD\" -report {0}.cl -o {0}.aocx\n", name);
    for (const std::string& kernel : kernels) {
      amd += fmt::format("v++ -c -t hw --platform \"$PLATFORM\" -DST_AMD -k {1} {0}.cl -o {1}.xo\n", name, kernel);
    }
    amd += fmt::format("v++ -l -t hw --platform \"$PLATFORM\" {}.xo -o {}.xclbin\n", fmt::join(kernels, ".xo "), name);
  }
  return fmt::format(
      "# Each source gives one bitstream, for `startile --devices fpga --bitstream FILE`. No board has run them.\n\n"
      "# Intel FPGA SDK for OpenCL. `aoc -list-boards` names the boards.\n{}\n# AMD Vitis. `platforminfo -l` names the "
      "platforms.\n{}",
      intel, amd);
}

void export_sources(Driver& driver) {
  const fs::path folder = driver.arguments().text("--output");
  driver.ranks().together([&] {
    if (!driver.ranks().is_root()) return;
    const std::vector<FpgaProgram> programs = driver.program().all(&Domain::fpga_programs);
    Outputs outputs;
    outputs.make_folder(folder);
    for (const FpgaProgram& program : programs)
      outputs.create(folder / (program.name + ".cl"), formats::earlier_fpga_source())->append(program.source);
    outputs.create(folder / "commands.txt", formats::earlier_fpga_source())->append(command_lines(programs));
    outputs.commit();
    driver.console().print(command_lines(programs));
  });
}

FpgaProgram read_source(const std::string& path) {
  const formats::BinaryFile file(path);
  if (file.size() == 0 || file.size() > 16 << 20)
    throw InputError(path + " is empty or over 16 MiB, so it is not an exported source");
  return {path, file.start(file.size()), {}};
}

/// PoCL counts its errors on stderr, where the one line that names the first belongs.
std::string compiled(const std::string& devices, const std::vector<FpgaProgram>& programs) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> sink(std::fopen("/dev/null", "w"), std::fclose);
  const std::shared_ptr<void> restores(nullptr, [saved = dup(STDERR_FILENO)](void*) {
    dup2(saved, STDERR_FILENO);
    close(saved);
  });
  if (sink) dup2(fileno(sink.get()), STDERR_FILENO);
  return detail::compile_bitstream(devices, programs);
}

void compile(Driver& driver) {
  const Arguments& arguments = driver.arguments();
  driver.ranks().together([&] {
    if (!driver.ranks().is_root()) return;
    const auto given = arguments.has("SOURCE...") ? arguments.values.at("SOURCE...") : std::vector<std::string>();
    std::vector<FpgaProgram> programs =
        given.empty() ? driver.program().all(&Domain::fpga_programs) : std::vector<FpgaProgram>();
    for (const std::string& path : given) programs.push_back(read_source(path));
    Outputs outputs({}, {given.begin(), given.end()});
    OutputFile* file = outputs.create(arguments.text("--output"), formats::earlier_bitstream());
    file->append(compiled(arguments.text("--devices", "fpga"), programs));
    outputs.commit();
  });
}

}  // namespace

std::vector<Command> fpga_commands() {
  return {{{"fpga"}, "Sources and bitstreams for --devices fpga", {}},
          {{"fpga", "export"},
           "Writes the single-work-item kernels, and the offline compilers' command lines",
           {{"-o,--output", "DIR", "The folder for the .cl files and commands.txt", true}, no_mpi_option()},
           export_sources},
          {{"fpga", "compile"},
           "Makes a bitstream with a device that can compile online, such as PoCL",
           {{"SOURCE...", "", "Exported .cl files (default: every kernel)"},
            {"-o,--output", "FILE", "The bitstream", true},
            {"--devices", "fpga:N", "The OpenCL device to compile for"},
            no_mpi_option()},
           compile}};
}

}  // namespace startile::cli

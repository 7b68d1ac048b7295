// Our own bitstreams are a line that names the format, the fingerprint of the rest, and then each program's binary
// after a line with its size.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <sstream>
#include <startile/runtime/detail/execution/bitstream.hpp>
#include <startile/runtime/detail/execution/cl_program.hpp>
#include <startile/runtime/detail/session/allotment.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile {

using namespace detail::opencl;

namespace {

constexpr std::string_view own_format = "StarTile bitstream 1\n";
constexpr std::uintmax_t most_bytes = std::uintmax_t{2} << 30;

std::string key_of(const std::string& kernel) { return "fpga " + kernel; }

/// Intel's .aocx is an ELF file.
bool is_vendors(std::string_view contents) {
  return contents.starts_with("\177ELF") || contents.starts_with("xclbin2");
}

std::vector<std::string> names_in(Program& program) {
  std::size_t size = 0;
  clGetProgramInfo(&program, CL_PROGRAM_KERNEL_NAMES, 0, nullptr, &size);
  std::string list(size, '\0');
  clGetProgramInfo(&program, CL_PROGRAM_KERNEL_NAMES, size, list.data(), nullptr);
  std::erase(list, '\0');
  std::vector<std::string> names;
  std::istringstream items(list);
  for (std::string name; std::getline(items, name, ';');) names.push_back(name);
  return names;
}

}  // namespace

void* Fpga::buffer_or_placeholder(void* buffer) const {
  if (buffer != nullptr) return buffer;
  using Buffer = std::remove_pointer_t<cl_mem>;
  return &cached<Buffer>(key_of("placeholder"), [&] {
    constexpr std::size_t bytes = 64;
    cl_int status = CL_SUCCESS;
    cl_mem made = clCreateBuffer(Target::of_worker(device_).context, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    check(status, "make a buffer");
    return std::shared_ptr<Buffer>(made, clReleaseMemObject);
  });
}

void Fpga::enqueue(const FpgaProgram& program, const std::string& kernel,
                   const std::vector<detail::ClArgument>& arguments) const {
  const auto compiled = [&] { return build({program.name, program.source, ""}, Target::of_worker(device_)); };
  const auto make = [&] { return kernel_of(cached<Program>(key_of(program.name), compiled), kernel); };
  start(cached<Kernel>(key_of(kernel), make), device_, {{1, 1}, {1, 1}}, arguments);
}

detail::Bitstream::Bitstream(const std::filesystem::path& path) : name_(path.string()) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  if (!error && bytes > most_bytes) throw InputError(name_ + " is over 2 GiB, which is too large for a bitstream");
  std::optional<std::string> contents = error ? std::nullopt : file_contents(path);
  if (!contents)
    throw InputError(fmt::format("cannot read the bitstream {}{}", name_, error ? ": " + error.message() : ""));
  if (is_vendors(*contents)) {
    binaries_.push_back(std::move(*contents));
    return;
  }
  if (!contents->starts_with(own_format)) {
    throw InputError(name_ +
                     " is damaged, or not a bitstream of this version: give an .aocx, an .xclbin, or the output of "
                     "`startile fpga compile`");
  }
  std::string_view rest = std::string_view(*contents).substr(own_format.size());
  const std::string_view stated = rest.substr(0, fingerprint("").size());
  rest.remove_prefix(stated.size());
  for (bool is_whole = stated == fingerprint(rest); !is_whole || !rest.empty();) {
    std::size_t size = 0;
    const std::size_t start = std::from_chars(rest.data(), rest.data() + rest.size(), size).ptr - rest.data() + 1;
    is_whole = is_whole && start <= rest.size() && size <= rest.size() - start;
    if (!is_whole) throw InputError("the bitstream " + name_ + " is damaged or truncated: compile it again");
    binaries_.emplace_back(rest.substr(start, size));
    rest.remove_prefix(start + size);
  }
}

std::vector<std::string> detail::Bitstream::load(WorkerCache& cache, int device) const {
  const Target target = Target::of_worker(device);
  std::vector<std::string> kernels;
  for (const std::string& binary : binaries_) {
    const std::shared_ptr<Program> program = load_binary(binary, target, "");
    if (!program) {
      throw InputError(fmt::format("{} refuses the bitstream {}: it is damaged, or for another device or driver",
                                   device_text(target.device, CL_DEVICE_NAME), name_));
    }
    for (const std::string& name : names_in(*program)) {
      Worker(cache).cached<Kernel>(key_of(name), [&] { return kernel_of(*program, name); });
      kernels.push_back(name);
    }
  }
  if (kernels.empty()) throw InputError("the bitstream " + name_ + " holds no kernel");
  return kernels;
}

std::string detail::compile_bitstream(const std::string& devices, const std::vector<FpgaProgram>& programs) {
  const DeviceRequest request = parse_devices(devices);
  const std::vector<Device> named = request.accelerator == Kind::fpga ? named_devices(request) : std::vector<Device>();
  if (named.size() != 1) throw InputError("--devices " + devices + ": name the one device to compile for, as fpga:N");
  if (!named[0].has_compiler)
    throw InputError(named[0].group.name + " cannot compile online: see `startile fpga export`");
  Target target{nullptr, device_ids().at(named[0].group.index)};
  cl_int status = CL_SUCCESS;
  target.context = clCreateContext(nullptr, 1, &target.device, nullptr, nullptr, &status);
  check(status, "open " + named[0].group.name);
  const std::shared_ptr<std::remove_pointer_t<cl_context>> owned(target.context, clReleaseContext);

  std::string body;
  for (const FpgaProgram& program : programs) {
    std::string binary;
    try {
      binary = binary_of(*compile({program.name, program.source, ""}, target));
    } catch (const MachineError& error) {
      throw InputError(error.what());  // The source, or the choice of device, is at fault.
    }
    if (binary.empty()) throw MachineError(named[0].group.name + " gives no binary for " + program.name);
    body += fmt::format("{}\n{}", binary.size(), binary);
  }
  return std::string(own_format) + fingerprint(body) + body;
}

void detail::check_kernels(const std::string& bitstream, const std::vector<std::string>& kernels,
                           const std::vector<FpgaProgram>& programs) {
  const auto base_of = [](const std::string& name) { return name.substr(0, name.rfind("_v")); };
  bool holds_any = false;
  for (const FpgaProgram& program : programs) {
    for (const std::string& held : kernels) {
      const auto is_its = [&](const std::string& own) { return base_of(own) == base_of(held); };
      if (std::none_of(program.kernels.begin(), program.kernels.end(), is_its)) continue;
      holds_any = true;
      if (std::ranges::all_of(program.kernels,
                              [&](const std::string& own) { return std::ranges::count(kernels, own) > 0; }))
        continue;
      throw InputError(fmt::format(
          "the bitstream {} is outdated: it holds {}, and this version needs {}; export and compile {}.cl again",
          bitstream, held, fmt::join(program.kernels, " and "), program.name));
    }
  }
  if (!holds_any)
    throw InputError("the bitstream " + bitstream + " holds none of StarTile's kernels: see `startile fpga export`");
}

}  // namespace startile

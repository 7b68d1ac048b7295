#include <fmt/format.h>
#include <sys/stat.h>

#include <startile/apps/cli/inputs.hpp>
#include <startile/apps/formats/binary.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::cli {

namespace fs = std::filesystem;

namespace {

constexpr Index block_bytes = 1 << 16;
constexpr Index sampled_blocks = 64;

/// Returns the file itself, or the files of a casacore table and its subtables in a fixed order.
std::vector<fs::path> files_of(const fs::path& input) {
  std::error_code error;
  if (!fs::is_directory(input, error)) return {input};
  std::vector<fs::path> files;
  if (!fs::exists(input / "table.dat", error)) return files;
  for (fs::recursive_directory_iterator at(input, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    if (name.starts_with("table.") && name != "table.lock") files.push_back(at->path());
  }
  std::ranges::sort(files);
  return files;
}

/// Ranks that get the same answer see one file on a shared file system, and need not read it. The device's number is
/// left out, because each host numbers its mounts in its own way.
std::string identity_of(const fs::path& file, Use::Comparison) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return "absent";
  if (!S_ISREG(status.st_mode))
    throw InputError(file.string() + " is a pipe or a device, which several ranks cannot share: save it to a file");
  return fmt::format("{} {} {}.{} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/// Returns a file's length, and a hash of all its blocks or of some that are evenly spread from its start to its end.
std::string contents_of(const fs::path& path, Use::Comparison comparison) {
  if (std::error_code ignored; !fs::exists(path, ignored)) return "absent";
  const formats::BinaryFile file(path);
  const Index all_blocks = (file.size() + block_bytes - 1) / block_bytes;
  const Index blocks = comparison == Use::Comparison::whole ? all_blocks : std::min(all_blocks, sampled_blocks);
  std::string hash;
  for (Index n = 0; n < blocks; ++n) {
    const Index offset = n * (all_blocks - 1) / std::max<Index>(1, blocks - 1) * block_bytes;
    std::string block(std::min(block_bytes, file.size() - offset), ' ');
    file.read(offset, std::ssize(block), block.data());
    hash = detail::fingerprint(hash + block);
  }
  return fmt::format("{} {}", file.size(), hash);
}

/// Returns the first input on this rank whose description is not rank 0's, or an empty name. Collective.
std::string first_unlike(const Ranks& ranks, const std::vector<Input>& inputs,
                         std::string (*describe)(const fs::path&, Use::Comparison)) {
  std::vector<std::string> own;
  ranks.together([&] {
    for (const Input& input : inputs) {
      std::string text;
      for (const fs::path& file : files_of(input.path)) text += describe(file, input.use.comparison) + '\n';
      own.push_back(detail::fingerprint(text));
    }
  });
  const std::vector<std::string> first = ranks.from_root([&] { return own; });
  if (own == first) return "";
  const std::size_t place = std::ranges::mismatch(own, first).in1 - own.begin();
  return place < inputs.size() ? inputs[place].path : "the list of input files";
}

}  // namespace

void Inputs::add(const fs::path& path, Use use) {
  files_.push_back({path, use});
  if (use.is_watched) watch_.add(path);
  if (use.comparison != Use::Comparison::none) uncompared_.push_back(files_.back());
}

void Inputs::compare_ranks() {
  const std::vector<Input> inputs = std::exchange(uncompared_, {});
  if (ranks().size() == 1) return;
  const int sees_copies = first_unlike(ranks(), inputs, identity_of).empty() ? 0 : 1;
  if (std::ranges::max(ranks().all_gather(sees_copies)) == 0) return;
  const std::string unlike = first_unlike(ranks(), inputs, contents_of);
  ranks().together([&] {
    if (!unlike.empty()) throw InputError(unlike + " is not what rank 0 read: every rank must see the same file");
  });
}

void Inputs::check_unchanged() const {
  ranks().together([&] { watch_.check(); });
}

}  // namespace startile::cli

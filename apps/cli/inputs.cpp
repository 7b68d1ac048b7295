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
    hash = detail::fingerprint(block.append(hash));
  }
  return fmt::format("{} {}", file.size(), hash);
}

struct Description {
  std::string path;
  std::string hash;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(path, hash);
  }
};

/// Collective.
std::vector<Description> describe_all(const Ranks& ranks, const std::vector<Input>& inputs,
                                      std::string (*describe)(const fs::path&, Use::Comparison)) {
  std::vector<Description> descriptions;
  ranks.together([&] {
    for (const Input& input : inputs) {
      std::string text;
      for (const fs::path& file : files_of(input.path)) text += describe(file, input.use.comparison) + '\n';
      descriptions.push_back({input.path, detail::fingerprint(text)});
    }
  });
  return descriptions;
}

/// Says how this rank's inputs first differ from rank 0's, or returns an empty text if they do not. Collective.
std::string first_difference(const Ranks& ranks, const std::vector<Description>& own) {
  const std::vector<Description> first = ranks.from_root([&] { return own; });
  const auto [here, there] = std::ranges::mismatch(own, first, {}, &Description::hash, &Description::hash);
  if (here == own.end() && there == first.end()) return "";
  // A file such as a header may be on some ranks only.
  const bool is_missing = here == own.end() || (there != first.end() && own.size() < first.size() &&
                                                std::ranges::count(own, there->path, &Description::path) == 0);
  return is_missing ? there->path + " is missing, and rank 0 read it" : here->path + " is not what rank 0 read";
}

}  // namespace

void Inputs::add(const fs::path& path, Use use) {
  files_.push_back({path, use});
  if (use.is_watched) watch_.add(path);
  if (use.comparison != Use::Comparison::none) uncompared_.push_back(files_.back());
}

void Inputs::compare_ranks() {
  std::vector<Input> inputs = std::exchange(uncompared_, {});
  if (ranks().size() == 1) return;
  // The jobs of a batch, and the samples of a posterior, may name one file thousands of times.
  std::set<std::pair<std::string, Use::Comparison>> listed;
  std::erase_if(inputs, [&](const Input& input) { return !listed.emplace(input.path, input.use.comparison).second; });
  const int sees_copies = first_difference(ranks(), describe_all(ranks(), inputs, identity_of)).empty() ? 0 : 1;
  if (std::ranges::max(ranks().all_gather(sees_copies)) == 0) return;
  std::vector<Description> contents = describe_all(ranks(), inputs, contents_of);
  for (const formats::Digest& digest : digests_) contents.push_back({digest.path, std::to_string(digest.hash)});
  const std::string difference = first_difference(ranks(), contents);
  ranks().together([&] {
    if (!difference.empty()) throw InputError(difference + ": every rank must see the same file");
  });
}

void Inputs::check_unchanged() const {
  ranks().together([&] { watch_.check(); });
}

}  // namespace startile::cli

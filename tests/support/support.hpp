// Suites whose names end in OnDevices use one session, on the workers that the command line names. They run on every
// rank, so they must not leave a collective step early.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <startile/runtime/graph.hpp>

namespace startile::test {

Session& session();

/// A folder of real data; empty if it is not there.
std::filesystem::path data_folder(const std::string& name);
bool data_is_required();

#define SKIP_WITHOUT(folder)                                                          \
  if ((folder).empty()) {                                                             \
    ASSERT_FALSE(startile::test::data_is_required()) << "the real data is missing";   \
    GTEST_SKIP() << "no real data: set STARTILE_DATA to the folder that holds lens/"; \
  }

/// An empty folder that goes with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  /// Makes its folders too.
  void write(const std::filesystem::path& name, const std::string& contents) const;
  std::filesystem::path path;
};

}  // namespace startile::test

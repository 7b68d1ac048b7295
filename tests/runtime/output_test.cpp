#include <fcntl.h>
#include <unistd.h>

#include <numeric>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/file_map.hpp>
#include <startile/runtime/output.hpp>
#include <startile/tests/support/support.hpp>
#include <thread>

namespace startile {
namespace {

using detail::FileMap;

TEST(Output, ThreadsWriteTheirPiecesAtOnce) {
  const test::ScratchFolder folder;
  std::vector<std::uint32_t> words(9'000'001);
  std::iota(words.begin(), words.end(), 1);
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  for (const Index piece : {1001, 700'001, 5'000'003}) {
    Outputs outputs;
    const OutputFile& file = outputs.create_shared(folder.path / "a", std::ssize(bytes));
    constexpr Index count = 6;
    std::vector<std::thread> threads;
    threads.reserve(count);
    for (Index n = 0; n < count; ++n) {
      threads.emplace_back([&, n] {
        for (Index at = n * piece; at < std::ssize(bytes); at += count * piece)
          file.write_at(at, &bytes[at], std::min(piece, std::ssize(bytes) - at));
      });
    }
    for (std::thread& thread : threads) thread.join();
    outputs.commit();
    EXPECT_TRUE(detail::file_contents(folder.path / "a") == bytes) << piece;
  }
}

TEST(FileMap, SurvivesAFileThatShrinksAndSaysSo) {
  const test::ScratchFolder folder;
  constexpr Index bytes = 1 << 20;
  folder.write("a", std::string(bytes, 'x'));
  const int descriptor = open((folder.path / "a").c_str(), O_RDWR);
  const auto map = FileMap::of(descriptor, 0, bytes, FileMap::Use::reading);
  ASSERT_TRUE(map && map->fill(5, bytes - 5));
  const volatile char* last = map->data() + bytes - 1;
  EXPECT_EQ(char{*last}, 'x');
  EXPECT_TRUE(map->is_whole());
  ASSERT_EQ(ftruncate(descriptor, 10), 0);
  EXPECT_EQ(char{*last}, 0);
  EXPECT_FALSE(map->is_whole());
  close(descriptor);
}

}  // namespace
}  // namespace startile

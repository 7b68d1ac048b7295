#include <startile/apps/fields/domain.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/sar/domain.hpp>

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  using namespace startile::cli;
  std::vector<std::string> words(argv + 1, argv + argc);
  // `startile-wsclean` is a link to this program. A pipeline may also need a link that is called `wsclean`.
  if (const auto name = std::filesystem::path(argv[0]).filename(); name == "startile-wsclean" || name == "wsclean")
    words.insert(words.begin(), "wsclean");
  run_program({lens_domain(), radio_domain(), sar_domain(), fields_domain()}, std::move(words));
}

#include <startile/apps/fields/domain.hpp>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/sar/domain.hpp>

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  using namespace startile::cli;
  run_program({lens_domain(), radio_domain(), sar_domain(), fields_domain()}, {argv + 1, argv + argc});
}

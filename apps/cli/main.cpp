#include <csignal>
#include <startile/apps/cli/invocation.hpp>
#include <startile/runtime/detail/execution/failure.hpp>

int main(int argc, char** argv) {
  using namespace startile;
  using namespace startile::cli;
  claim_process();
  std::signal(SIGPIPE, SIG_IGN);  // The job goes on to write its files, and `Invocation` ends it by that signal.
  Invocation invocation({argv + 1, argv + argc});
  try {
    invocation.run({image_command(),         predict_command(),       lens_maps_command(),  lens_points_command(),
                    lens_images_command(),   lens_curves_command(),   lens_check_command(), lens_mass_command(),
                    resample_command(),      interferogram_command(), reduce_command(),     devices_command(),
                    fpga_export_command(),   fpga_compile_command(),  models_command(),     models_export_command(),
                    models_import_command(), models_reset_command(),  calibrate_command(),  bench_command(),
                    batch_command(),         sweep_command()});
  } catch (const std::exception& thrown) {
    const Error error = detail::as_error(thrown);
    invocation.fail(error.what(), error.exit_code(), error.on_every_rank());
  }
  return 0;
}

#include <fmt/format.h>

#include <cmath>
#include <startile/apps/fields/domain.hpp>
#include <startile/tasks/fields.hpp>

namespace startile::calibration {

namespace fs = std::filesystem;

namespace {

/// The size is in cells.
Exercise reduction(const NoiseArrays& noise, const std::vector<fields::Op>& ops) {
  return {1e6, static_cast<double>(noise.bytes) / 8, [&noise, ops](Graph& graph, double size, Random& random) {
            const Index nx = 16 * whole(std::cbrt(size) * between(random, 0.7, 1.5) / 16);
            const Triple cells{nx, nx, static_cast<Index>(size) / (nx * nx)};
            const auto field = fields::field_in_memory(noise.doubles.get(), dense_strides(cells));
            fields::Request request{.ops = ops, .fields = std::vector<std::string>{"a"}};
            if (one_in(random, 4)) {
              request.fields->clear();
              request.derived = {{fields::Derived::Kind::vector, "v", {"a", "b", "c"}}};
            } else if (one_in(random, 4)) {
              request.histogram = {64, std::array{-1.0, 1.0}};
            }
            if (std::ranges::count(ops, fields::Op::integral) > 0) {
              request.spacing = {1, 1, 1};
              request.weights = fields::Weights::volume;
            }
            fields::reduce(graph, {{{{"a", "b", "c"}, cells}, {field, field, field}}}, request);
          }};
}

}  // namespace

std::vector<Exercise> fields_exercises(const NoiseArrays& noise) {
  using fields::Op;
  std::vector<Exercise> all;
  for (const std::vector<Op>& more : {std::vector<Op>{}, {Op::rms_exp}, {Op::std}, {Op::rms_exp, Op::std}}) {
    std::vector<Op> ops = fields::Request().ops;
    ops.insert(ops.end(), more.begin(), more.end());
    all.push_back(reduction(noise, ops));
  }
  all.insert(all.end(), {reduction(noise, {Op::integral, Op::rms}), reduction(noise, {Op::integral, Op::rms_exp})});
  for (Exercise& exercise : all) exercise.differs_without_accelerator = true;
  return all;
}

std::vector<FileJob> fields_file_jobs(const NoiseArrays& noise, const fs::path& folder) {
  constexpr Index side = 256;
  const Index planes = noise.bytes / 8 / (side * side);
  const std::string box = write_npy(folder / "box.npy", "f8", fmt::format("{0}, {1}, {1}", planes, side),
                                    noise.doubles.get(), 8 * planes * side * side);
  Words names{box};
  for (int n = 1; n < 16; ++n) {
    const std::string name = fmt::format("{}{}", box, n);
    std::error_code error;
    fs::create_hard_link(box, name, error);
    if (!error) names.push_back(name);
  }
  std::vector<FileJob> jobs;
  for (const std::string more : {"", ",rms_exp", ",std", ",rms_exp,std"}) {
    jobs.push_back([=](double share) {
      Words words{"reduce", "--ops", "min,max,mean,rms" + more};
      words.insert(words.end(), names.begin(), names.begin() + std::stoi(part_of(std::ssize(names), share)));
      return words;
    });
  }
  return jobs;
}

}  // namespace startile::calibration

#include <startile/apps/sar/commands/files.hpp>
#include <startile/apps/sar/domain.hpp>

namespace startile::cli {

namespace {

class InterferogramCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        {"A", "", "The reference SLC", true},
        {"B", "", "An SLC on the same grid", true},
        {"-o,--output", "OUT", "Writes the mean of A * conj(B) over each look, as complex64", true}};
    return {{"interferogram"}, "The interferogram and coherence of two radar images on one grid", own + sar_options()};
  }

  explicit InterferogramCommand(Inputs& inputs) : in_{choice_from(inputs.arguments())}, out_(inputs) {
    const Arguments& arguments = inputs.arguments();
    const formats::RasterFile first = in_.open(arguments.text("A"));
    const formats::RasterFile second = in_.open(arguments.text("B"));
    formats::check_same_grid(first, second);
    map_ = first.grid ? first.grid : second.grid;
    request_ = {first.raster, second.raster, looks_from(arguments), inputs.tile()};
    shape_ = sar::result_shape(request_);
    add_files(in_, inputs);
  }

  void open(CommandOutputs& outputs) { out_.open(outputs, "--output", shape_); }

  [[nodiscard]] OnFiles<sar::InterferogramJob> job() const { return {{request_, out_.images.interferogram()}, &in_}; }

  ReportKeys write(Index, Console&) const {
    out_.draw(request_.looks, map_);
    return {{"lines", shape_.ny}, {"samples", shape_.nx}};
  }

 private:
  formats::SarInputFiles in_;
  SarOutputFiles out_;
  std::optional<formats::MapGrid> map_;
  sar::Pair request_;
  Shape shape_;
};

}  // namespace

Command interferogram_command() { return job_command<InterferogramCommand>(); }

}  // namespace startile::cli

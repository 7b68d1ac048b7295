#include <fmt/format.h>

#include <startile/codelets/fields/partials.hpp>
#include <startile/codelets/fields/reduce.hpp>
#include <startile/runtime/codelet.hpp>
#include <startile/runtime/detail/execution/guest_gpu.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/finish.hpp>
#include <startile/tasks/fields/reducer.hpp>

namespace startile::fields {

using namespace detail;

class Reducer::State {
 public:
  State(const Request& request, const Grid& grid, Memory memory, const Ranks& ranks)
      : grid_(grid), memory_(memory), skip_nan_(request.skip_nan), ranks_(ranks.duplicate()) {
    const DefaultArithmetic arithmetic;
    ranks_.together([&] {
      require_range(request);
      Passes all = passes_for(request, grid, true);
      result_ = std::move(all.blank);
      for (const Pass& pass : all.passes) add(pass);
      if (word_count_ * 8 >= Index{1} << 31) throw InputError("the profiles and histograms together are over 2 GiB");
      others_.resize(ranks_.size() > 1 ? word_count_ + 1 : 0);
      memory == Memory::gpu ? prepare_gpu() : prepare_host();
      finish_all();  // It sizes the result.
    });
    const Index first = ranks_.from_root([&] { return word_count_; });
    const std::vector<double> table = ranks_.from_root([&] { return edges_; });
    ranks_.together([&] {
      if (first != word_count_ ||
          !std::ranges::equal(std::as_bytes(std::span(table)), std::as_bytes(std::span(edges_))))
        throw InputError("the ranks were given different requests or grids: each needs the axes of the whole grid");
    });
  }

  Index submit(std::span<const View> views, void* stream) {
    check(views);
    const Cuboid cells = Cuboid{views[0].origin, views[0].size}.within(result_.box);
    is_merged_ = false;
    ++number_;
    words_[word_count_] = static_cast<Index>(checksum_of(cells));
    if (!gpu_) std::fill_n(words_.get(), word_count_, 0);
    for (const Stage& stage : stages_) {
      Operands<const void*> inputs;
      for (std::size_t n = 0; n < stage.pass.fields.size(); ++n) {
        const View& view = views[stage.pass.fields[n]];
        inputs.memory[n] = view.first.address;
        inputs.layouts[n] = moved(layout_of(0, view.strides, view.first.precision == Precision::float32),
                                  cells.from(view.origin).first);
      }
      if (gpu_) {
        launch(gpu_->worker(stream), stage, cells, inputs);
        continue;
      }
      Index* words = words_.get() + stage.first_word;
      accumulate(*stage.pass.recipe, cells, inputs, edges_.data() + stage.first_edge, stage.layout, words, workbench_);
      carry_partials(stage.layout, words);
    }
    if (gpu_) {
      gpu_->copy(stream, words_.get(), device_words_.get(), word_count_ * Index{sizeof(Index)});
      gpu_->mark(stream);
    }
    return number_;
  }

  const Result& get(Index number) {
    if (number != number_) throw InputError("this result was dropped by a later `submit`");
    if (!is_merged_) {
      if (gpu_) gpu_->wait();
      is_merged_ = true;
      ranks_.all_reduce(std::span(words_.get(), word_count_ + 1), std::span(others_), [&] {
        words_[word_count_] = static_cast<Index>(checksum() + static_cast<std::uint64_t>(others_.back()));
        for (const Stage& stage : stages_)
          merge_partials(stage.layout, words_.get() + stage.first_word, stage.layout,
                         others_.data() + stage.first_word);
      });
      finish_all();
    }
    check_covered(result_, skip_nan_, checksum());
    return result_;
  }

 private:
  /// A pass, and its places in the arrays that all share.
  struct Stage {
    Pass pass;
    PartialsLayout layout;
    Index first_word;
    Index first_edge;
  };

  /// Derived fields are made a slab at a time.
  static constexpr Index slab_doubles = Index{1} << 24;

  /// Of the blocks' places. It follows the host's words, so that it crosses the ranks with them.
  [[nodiscard]] std::uint64_t checksum() const { return static_cast<std::uint64_t>(words_[word_count_]); }

  void add(const Pass& pass) {
    stages_.push_back({pass, pass.recipe->layout(result_.box), word_count_, std::ssize(edges_)});
    word_count_ += words_in(stages_.back().layout);
    const std::vector<double> edges = table_for(pass, result_);
    edges_.insert(edges_.end(), edges.begin(), edges.end());
  }

  void prepare_host() {
    words_ = std::shared_ptr<Index[]>(new Index[word_count_ + 1]());
    for (const Stage& stage : stages_) workbench_.prepare(*stage.pass.recipe);
  }

  [[nodiscard]] Index slab_cells(const Recipe& recipe) const {
    const Index all = result_.box.grown(recipe.widest_halo(recipe.inputs)).cells();
    return recipe.steps.empty() ? all : std::min(all, slab_doubles / std::ssize(recipe.steps));
  }

  void prepare_gpu() {
    startile::detail::GuestGpu& gpu = gpu_.emplace();
    const auto as_words = [](const std::shared_ptr<void>& memory) { return std::static_pointer_cast<Index[]>(memory); };
    const Index bytes = word_count_ * Index{sizeof(Index)};
    words_ = as_words(gpu.allocate_pinned(bytes + Index{sizeof(Index)}));
    std::fill_n(words_.get(), word_count_, 0);
    device_words_ = as_words(gpu.allocate(bytes));
    slab_words_ = as_words(gpu.allocate(bytes));
    Index doubles = 0;
    for (const Stage& stage : stages_)
      doubles = std::max(doubles, slab_cells(*stage.pass.recipe) * std::ssize(stage.pass.recipe->steps));
    workspace_ = std::static_pointer_cast<double[]>(gpu.allocate(doubles * Index{sizeof(double)}));
    const Index edge_bytes = std::ssize(edges_) * Index{sizeof(double)};
    device_edges_ = std::static_pointer_cast<double[]>(gpu.allocate(edge_bytes));

    // A kernel's first start may synchronise the device to load it, so each runs here, on one cell of workspace.
    const std::shared_ptr<void> stream = gpu.new_stream();
    if (edge_bytes > 0) gpu.copy(stream.get(), device_edges_.get(), edges_.data(), edge_bytes);
    const std::shared_ptr<void> cell = gpu.allocate(sizeof(double));
    gpu.copy(stream.get(), cell.get(), words_.get(), sizeof(double));
    Operands<const void*> inputs;
    inputs.memory.fill(cell.get());
    inputs.layouts.fill({});
    for (const Stage& stage : stages_) launch(gpu.worker(stream.get()), stage, {result_.box.first, {1, 1, 1}}, inputs);
    gpu.mark(stream.get());
    gpu.wait();
  }

  void launch([[maybe_unused]] const Gpu& gpu, [[maybe_unused]] const Stage& stage,
              [[maybe_unused]] const Cuboid& cells, [[maybe_unused]] const Operands<const void*>& inputs) {
    if constexpr (startile::detail::has_gpu_kernels) {
      const Recipe& recipe = *stage.pass.recipe;
      Index* words = device_words_.get() + stage.first_word;
      const Layout& first = inputs.layouts[0];
      const Bricks slabs(cells, slab_cells(recipe), order_of(cells.size, {first.step[0], first.step[1], first.step[2]}),
                         recipe.widest_halo(recipe.inputs));
      if (slabs.count() == 0) Merge::launch(gpu, stage.layout, words, {}, nullptr, false);
      for (Index n = 0; n < slabs.count(); ++n) {
        const Cuboid slab = slabs[n];
        const bool is_whole = n == 0 && recipe.layout(slab).planes == stage.layout.planes;
        Reduce::launch(gpu, recipe, slab, inputs.at(slab.from(cells.first).first, recipe.inputs),
                       device_edges_.get() + stage.first_edge, workspace_.get(), is_whole ? words : slab_words_.get());
        if (!is_whole) Merge::launch(gpu, stage.layout, words, recipe.layout(slab), slab_words_.get(), n > 0);
      }
    }
  }

  void check(std::span<const View> views) const {
    if (views.size() != grid_.fields.size())
      throw InputError(fmt::format("{} views are given for {} fields", views.size(), grid_.fields.size()));
    check_block({views[0].origin, views[0].size}, grid_);
    for (std::size_t n = 0; n < views.size(); ++n) {
      const View& view = views[n];
      const char* fault = view.size != views[0].size || view.origin != views[0].origin
                              ? "differs from the first in its size or origin"
                          : view.memory != memory_ ? "is not in the memory that the reducer was made for"
                          : view.first.address == nullptr && volume(view.size) > 0 ? "is null"
                                                                                   : nullptr;
      if (fault != nullptr) throw InputError(fmt::format("the view of {} {}", grid_.fields[n], fault));
    }
  }

  void finish_all() {
    for (const Stage& stage : stages_) finish(stage.pass, words_.get() + stage.first_word, skip_nan_, true, result_);
  }

  Grid grid_;
  Memory memory_;
  bool skip_nan_;
  Ranks ranks_;
  Result result_;
  std::vector<Stage> stages_;
  std::vector<double> edges_;
  Index word_count_ = 0;
  std::shared_ptr<Index[]> words_;
  std::vector<Index> others_;
  Workbench workbench_;
  std::optional<startile::detail::GuestGpu> gpu_;
  // Freeing these waits for the device, so they go before the host's words.
  std::shared_ptr<Index[]> device_words_;
  std::shared_ptr<Index[]> slab_words_;
  std::shared_ptr<double[]> workspace_;
  std::shared_ptr<double[]> device_edges_;
  Index number_ = 0;
  bool is_merged_ = false;
};

Reducer::Reducer(const Request& request, const Grid& grid, Memory memory, const Ranks& ranks)
    : state_(std::make_shared<State>(request, grid, memory, ranks)) {}

Reducer::Pending Reducer::submit(std::span<const View> views, void* stream) {
  return {state_, state_->submit(views, stream)};
}

const Result& Reducer::Pending::get() { return state_->get(number_); }

}  // namespace startile::fields

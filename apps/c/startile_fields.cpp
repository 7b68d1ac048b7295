#include <fmt/format.h>
#include <startile/apps/c/startile_fields.h>

#include <startile/apps/fields/formats/pencil.hpp>
#include <startile/apps/fields/formats/request_text.hpp>
#include <startile/apps/formats/flag_values.hpp>
#include <startile/tasks/fields/reducer.hpp>

using namespace startile;
using namespace startile::fields;

struct startile_reducer {
  Grid grid;
  Request request = {};
  Memory memory = Memory::host;
  std::optional<Reducer> reducer = {};
  std::vector<fields::View> views = {};
  std::optional<Reducer::Pending> pending = {};
  const Result* result = nullptr;
};

namespace {

thread_local std::string last_error;

/// Runs `body` unless one of the pointers is null, and returns the C interface's status.
template <class Body>
int guarded(std::initializer_list<const void*> pointers, Body body) noexcept {
  try {
    if (std::ranges::count(pointers, nullptr) > 0) throw InputError("an argument is null");
    body();
    return 0;
  } catch (const Error& error) {
    last_error = error.spelled(formats::as_flag);
    return error.exit_code();
  } catch (const std::exception& error) {
    last_error = error.what();
    return MachineError::code;
  }
}

Triple triple_at(const int64_t* values) { return {values[0], values[1], values[2]}; }

[[noreturn]] void refuse_before(const char* call) {
  throw InputError(fmt::format("startile_reducer_{} must come first", call));
}

void check_not_started(const startile_reducer& reducer, const char* call) {
  if (reducer.reducer)
    throw InputError(fmt::format("startile_reducer_{} must come before startile_reducer_start", call));
}

double number_of(const Statistics& statistics, std::string_view key, const Request& request) {
  if (key == "count" || key == "nan" || key == "inf")
    return static_cast<double>(key == "count" ? statistics.count : key == "nan" ? statistics.nan : statistics.inf);
  for (const Op op : request.ops) {
    if (key == op_names[static_cast<std::size_t>(op)]) return statistics[op];
  }
  throw InputError(formats::in_quotes(key) + " is no key, or was not asked for");
}

}  // namespace

int startile_reducer_create(startile_reducer** reducer, const char* fields, const int64_t size[3],
                            const int64_t ghosts[3]) {
  return guarded({reducer, fields, size, ghosts}, [&] {
    const formats::Words names = formats::split_fields(fields, ',');
    *reducer = new startile_reducer{{{names.begin(), names.end()}, triple_at(size), triple_at(ghosts)}};
  });
}

int startile_reducer_set(startile_reducer* reducer, const char* flag, const char* value) {
  return guarded({reducer, flag, value}, [&] {
    check_not_started(*reducer, "set");
    if (std::string_view(flag) == "--coords") {
      reducer->grid.system = formats::parse_system(value);
    } else if (!formats::set_request(reducer->request, flag, value, reducer->grid.size)) {
      throw InputError(formats::in_quotes(flag) + " is no flag of a reducer");
    }
  });
}

int startile_reducer_set_axis(startile_reducer* reducer, int axis, int is_periodic, const double* coordinates,
                              const double* inverse_spacing, const double* stretching, int64_t count) {
  return guarded({reducer}, [&] {
    check_not_started(*reducer, "set_axis");
    if (axis < 0 || axis > 2) throw InputError(fmt::format("the axis is {}, and must be 0, 1 or 2", axis));
    if (count < 0 || count > 2 * max_uneven_side)
      throw InputError(
          fmt::format("an axis's arrays have {} values, and may have from 0 to {}", count, 2 * max_uneven_side));
    const auto copy_of = [&](const double* values) {
      return values != nullptr ? std::vector(values, values + count) : std::vector<double>();
    };
    Axis& own = reducer->grid.axes[axis];
    own = {copy_of(coordinates), copy_of(inverse_spacing), copy_of(stretching), is_periodic != 0, own.is_stretched};
  });
}

int startile_reducer_read_run(startile_reducer* reducer, const char* data_folder) {
  return guarded({reducer, data_folder}, [&] {
    check_not_started(*reducer, "read_run");
    const formats::SnapshotOptions options;
    formats::SnapshotFiles files;
    const formats::PencilSettings settings = formats::read_pencil_settings({options, files}, data_folder);
    if (!settings.is_stated) formats::Place{data_folder}.refuse("it has no param.nml");
    formats::apply_pencil_settings(settings, settings.lengths, reducer->grid);
  });
}

int startile_reducer_start(startile_reducer* reducer, int memory, int communicator) {
  return guarded({reducer}, [&] {
    if (reducer->reducer) throw InputError("the reducer has been started already");
    if (memory != STARTILE_HOST && memory != STARTILE_GPU)
      throw InputError("the memory must be STARTILE_HOST or STARTILE_GPU");
    reducer->memory = memory == STARTILE_GPU ? Memory::gpu : Memory::host;
    reducer->views.resize(reducer->grid.fields.size());
    reducer->reducer.emplace(reducer->request, reducer->grid, reducer->memory,
                             communicator == STARTILE_NO_MPI ? Ranks() : Ranks::of_communicator(communicator));
  });
}

int startile_reducer_submit(startile_reducer* reducer, const void* const* cells, int bytes, const int64_t size[3],
                            const int64_t strides[3], const int64_t origin[3], void* stream) {
  return guarded({reducer, cells, size, strides, origin}, [&] {
    std::optional<Reducer>& started = reducer->reducer;
    if (!started) refuse_before("start");
    reducer->pending.reset();
    reducer->result = nullptr;
    if (bytes != 4 && bytes != 8) throw InputError(fmt::format("a cell has 4 or 8 bytes, not {}", bytes));
    for (fields::View& view : reducer->views) {
      view = {{}, reducer->memory, triple_at(size), triple_at(strides), triple_at(origin)};
      view.first.address = *cells++;
      view.first.precision = bytes == 4 ? Precision::float32 : Precision::float64;
    }
    reducer->pending = started->submit(reducer->views, stream);
  });
}

int startile_reducer_wait(startile_reducer* reducer) {
  return guarded({reducer}, [&] {
    std::optional<Reducer::Pending>& pending = reducer->pending;
    if (!pending) refuse_before("submit");
    reducer->result = &pending->get();
  });
}

int startile_reducer_get(const startile_reducer* reducer, const char* quantity, const char* key, double* values,
                         int64_t count) {
  return guarded({reducer, quantity, key, values}, [&] {
    if (reducer->result == nullptr) refuse_before("wait");
    const Quantity& found = (*reducer->result)[quantity];
    const Statistics& total = found.total;
    const auto give = [&](Index size, auto value) {
      if (size == 0) throw InputError(formats::in_quotes(key) + " was not asked for");
      if (size != count)
        throw InputError(fmt::format("{} has {} values, not {}", formats::in_quotes(key), size, count));
      for (Index n = 0; n < count; ++n) values[n] = static_cast<double>(value(n));
    };
    constexpr std::string_view of_profile = "profile.";
    const std::string_view name = key;
    if (name == "profile.coordinate") {
      give(std::ssize(reducer->result->coordinates), [&](Index n) { return reducer->result->coordinates[n]; });
    } else if (name.starts_with(of_profile)) {
      give(std::ssize(found.profile),
           [&](Index n) { return number_of(found.profile[n], name.substr(of_profile.size()), reducer->request); });
    } else if (name == "histogram") {
      const Histogram& h = found.histogram;
      const Index bins = std::ssize(h.counts);
      give(bins > 0 ? bins + 2 : 0, [&](Index n) { return n == 0 ? h.below : n > bins ? h.above : h.counts[n - 1]; });
    } else if (name == "min_at" || name == "max_at" || name == "nan_at") {
      const std::optional<Triple>& cell = name == "min_at"   ? total.min_at
                                          : name == "max_at" ? total.max_at
                                                             : total.nan_at;
      give(reducer->request.where ? 3 : 0, [&](Index n) { return cell.value_or(Triple{-1, -1, -1})[n]; });
    } else {
      give(1, [&](Index) { return number_of(total, name, reducer->request); });
    }
  });
}

void startile_reducer_free(startile_reducer* reducer) { delete reducer; }

const char* startile_error() { return last_error.c_str(); }

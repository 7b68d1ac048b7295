// The results of `reduce` as text.
#pragma once

#include <functional>
#include <startile/apps/fields/formats/snapshots.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::formats {

struct Findings {
  const fields::Request& request;
  const std::vector<StoredSnapshot>& snapshots;
  const std::vector<fields::Result>& results;
};

/// Receives the text of a writer below, in parts.
using TextSink = std::function<void(std::string_view)>;
void write_json(const Findings& findings, const TextSink& write);
void write_csv(const Findings& findings, const TextSink& write);
void write_table(const Findings& findings, const TextSink& write);
/// A page with nothing outside it: the profiles and histograms, and for several snapshots the time series.
void write_plot(const Findings& findings, const TextSink& write);

inline bool has_op(const fields::Quantity& quantity, fields::Op op) {
  return op != fields::Op::rms_exp || quantity.has_rms_exp;
}

inline const char* name_of(fields::Op op) { return fields::op_names[static_cast<std::size_t>(op)]; }

}  // namespace startile::formats

#include <fmt/format.h>

#include <algorithm>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/progress.hpp>

namespace startile {

void ProgressBar::show(double fraction) {
  constexpr int width = 40;
  constexpr double interval_seconds = 0.2;
  const double time = detail::now();
  if (started_ == 0) started_ = time;
  if (time - std::max(started_, last_shown_) < interval_seconds) return;
  last_shown_ = time;
  fraction = std::clamp(fraction, 0.0, 1.0);
  const std::string left =
      fraction > 0.01 ? fmt::format(", {:.0f} s left", (time - started_) * (1 - fraction) / fraction) : "";
  const std::string bar(static_cast<std::size_t>(fraction * width), '#');
  std::fputs(fmt::format("\r[{:<{}}] {:3.0f}%{}\033[K", bar, width, 100 * fraction, left).c_str(), terminal_);
}

void ProgressBar::clear() {
  if (last_shown_ > 0) std::fputs("\r\033[K", terminal_);
  started_ = last_shown_ = 0;
}

}  // namespace startile

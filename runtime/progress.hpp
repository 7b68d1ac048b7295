/// @file
/// A progress bar for GraphOptions::progress.
#pragma once

#include <cstdio>

namespace startile {

/// A progress bar on one line of a terminal. It appears only once a job has run for 0.2 seconds.
class ProgressBar {
 public:
  /// Makes a bar that draws on `terminal`, such as `stderr`. The stream must outlive the bar.
  explicit ProgressBar(std::FILE* terminal) : terminal_(terminal) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  /// Draws the bar and the time left, at most five times a second. `fraction` is the work done, from 0 to 1.
  void show(double fraction);
  /// Erases the bar, and restarts its clock for the next job.
  void clear();

 private:
  std::FILE* terminal_;
  double started_ = 0;
  double last_shown_ = 0;
};

}  // namespace startile

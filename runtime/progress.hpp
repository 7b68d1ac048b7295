#pragma once

#include <cstdio>

namespace startile {

/// A bar on one line of a terminal. It appears only once a job has run for a moment.
class ProgressBar {
 public:
  explicit ProgressBar(std::FILE* terminal) : terminal_(terminal) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(double fraction);
  void clear();

 private:
  std::FILE* terminal_;
  double started_ = 0;
  double last_shown_ = 0;
};

}  // namespace startile

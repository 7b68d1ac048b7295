#pragma once

#include <startile/apps/formats/radio/recording.hpp>
#include <startile/tasks/radio.hpp>

namespace startile::formats {

/// A square image of Stokes I around a direction.
class ModelImage {
 public:
  ModelImage() = default;
  ModelImage(const ModelImage&) = delete;
  ModelImage& operator=(const ModelImage&) = delete;
  virtual ~ModelImage() = default;

  /// Any thread may call it.
  virtual void read_row(Index y, double* pixels) = 0;

  radio::Field field;
  Direction centre;
  bool is_per_beam = false;
};

}  // namespace startile::formats

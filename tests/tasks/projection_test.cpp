#include <startile/runtime/error.hpp>
#include <startile/tests/support/radio.hpp>

namespace startile::radio {
namespace {

/// Its grid has 96 cells.
Request projected(double pixel, Index planes, int oversample = 16) {
  return {.field = {64, 64, -pixel, pixel},
          .overrides = {0, true},
          .method = Method::wproj,
          .w_planes = planes,
          .oversample = oversample};
}

std::vector<double> three_sources(const Field& f) {
  std::vector<double> sky(f.nx * f.ny);
  sky[f.ny / 4 * f.nx + f.nx * 5 / 8] = 2;
  sky[f.ny * 5 / 8 * f.nx + f.nx / 3] = 1;
  sky[f.ny * 7 / 8 * f.nx + f.nx / 16] = 0.5;
  return sky;
}

/// Returns the widest kernel.
template <class V>
int expect_the_method(Data<V>& data, const Request& request) {
  const std::vector<V> dirty = data.image(request);
  const Summary& made = data.summary;
  const reference::Projection plain(request.field, made.grid_nx, made.grid_ny, narrow(made.planes), request.oversample,
                                    data.samples());
  EXPECT_LE(relative_error(dirty, plain.dirty_image()), 1e-5);
  const std::vector<double> sky = three_sources(request.field);
  EXPECT_LE(relative_error(data.predict(request, sky), plain.visibilities(sky)), 1e-5);
  return plain.widest;
}

// The samples reach the grid's edge and beyond, with w of both signs.
TEST(ProjectionOnDevices, EverySplitAndTileGivesThePlainLoopsAnswer) {
  Request request = projected(0.003, 24);
  auto data = Data<float>::random(21, request.field, 60, 1, 450, 1.3);
  data.uvw[4] = NAN;
  data.uvw[8] = 1e9;
  data.weights[2] = 0;
  for (const Split split : {Split::planes, Split::strips, Split::rows}) {
    for (const Index tile : {16, 0, 1024}) {
      request.split = split;
      request.tile = tile;
      EXPECT_GT(expect_the_method(data, request), 32) << tile;
    }
  }
}

TEST(ProjectionOnDevices, AKernelMayBeWiderThanTheGrid) {
  const Request request = projected(0.009, 5, 2);
  auto data = Data<float>::random(22, request.field, 8, 1, 280);
  EXPECT_GT(expect_the_method(data, request), 128);
}

TEST(ProjectionOnDevices, AnyOversampleShapeAndPrecisionWillDo) {
  for (const int oversample : {1, 5, 32}) {
    Request request = projected(0.003, 0, oversample);
    request.field = {63, 42, 0.003, -0.002};
    auto single = Data<float>::random(23, request.field, 40, 1, 100);
    expect_the_method(single, request);
    auto twice = Data<double>::random(24, request.field, 20, 1, 100);
    expect_the_method(twice, request);
    EXPECT_TRUE(twice.summary.is_double);
  }
  auto flat = Data<float>::random(25, projected(0.003, 0).field, 30, 2, 0);
  EXPECT_EQ(expect_the_method(flat, projected(0.003, 0)), 7);
  EXPECT_EQ(flat.summary.planes, 16);
  std::fill(flat.weights.begin(), flat.weights.end(), 0);
  EXPECT_EQ(flat.image(projected(0.003, 0)), std::vector<float>(std::size_t{64} * 64));
}

// A field of 8.5 degrees.
TEST(ProjectionOnDevices, ItIsWithinItsLimitsOfTheDirectSum) {
  const Field field = projected(0.00232, 0).field;
  auto data = Data<float>::random(26, field, 1500, 3, 400);
  const std::vector<double> sky = three_sources(field);
  data.weights.clear();
  data.weights.shrink_to_fit();
  const std::vector<Complex> values = reference::visibilities(field, sky, data.samples());
  data.values.assign(values.begin(), values.end());
  const std::vector<double> direct = reference::dirty_image(field, data.samples());
  const std::vector<float> dirty = data.image(projected(0.00232, 128));
  EXPECT_LE(relative_error(dirty, direct), 0.015);
  for (std::size_t at = 0; at < sky.size(); ++at) {
    EXPECT_TRUE(sky[at] == 0 || std::abs(dirty[at] - direct[at]) <= 0.015 * data.summary.weight_sum) << at;
  }
  EXPECT_LE(relative_error(data.image(projected(0.00232, 128, 4)), direct), 0.06);
}

TEST(ProjectionOnDevices, ADenseCoreCountsInFull) {
  constexpr Index copies = 1 << 18;
  const Request request = projected(0.003, 16);
  Data<float> data{{speed_of_light}, {0.31, -0.77, 0.4, 1.4, 0.2, -3}};
  data.values = {{0.7F, 0.1F}, {0.3F, -0.9F}};
  std::vector<float> expected = data.image(request);
  for (float& pixel : expected) pixel *= copies;
  for (Index count = 1; count < copies; count *= 2) {
    data.uvw.insert(data.uvw.end(), data.uvw.begin(), data.uvw.end());
    data.values.insert(data.values.end(), data.values.begin(), data.values.end());
  }
  EXPECT_LE(relative_error(data.image(request), expected), 1e-4);
}

TEST(ProjectionOnDevices, PassesShareOneTable) {
  const Request request = projected(0.003, 16, 4);
  auto data = Data<float>::random(27, request.field, 3000, 40, 100);
  const std::vector<float> dirty = data.image(request);
  EXPECT_LE(relative_error(data.with_least_memory([&] { return data.image(request); }), dirty), 1e-5);
  EXPECT_GT(data.summary.passes, 1);
}

TEST(ProjectionOnDevices, TheLeastMemoryThatIsNamedHoldsALargeTable) {
  for (const Index planes : {2, 9}) {
    const Request request = projected(0.006, planes);
    auto data = Data<float>::random(29, request.field, 20, 1, 250);
    const std::vector<float> dirty = data.image(request);
    EXPECT_LE(relative_error(data.with_least_memory([&] { return data.image(request); }), dirty), 1e-5);
  }
}

TEST(ProjectionOnDevices, WhatItCannotDoIsRefused) {
  auto data = Data<float>::random(28, projected(0.003, 0).field, 9, 2, 50);
  Request shifted = projected(0.003, 0);
  shifted.field.l0 = 0.1;
  Request accurate = projected(0.003, 0);
  accurate.epsilon = 1e-8;
  Request stacked = projected(0.003, 24);
  stacked.method = Method::wstack;
  for (const Request& request :
       {shifted, accurate, stacked, projected(0.015, 0), projected(0.003, 1 << 20), projected(0.003, 0, 0)}) {
    EXPECT_THROW(data.image(request), InputError);
  }
}

}  // namespace
}  // namespace startile::radio

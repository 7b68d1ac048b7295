#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/fit/halo_table.hpp>

namespace startile::lens::detail {

namespace {

static_assert(static_cast<int>(Quantity::mass) == OF_MASS, "a halo's quantities are in the order of its settings");

HaloRecipe fixed_recipe(const Halo& halo) {
  HaloRecipe recipe{};
  const Deflector deflector = deflector_of(halo, 1);
  const bool is_nfw = halo.profile == Profile::nfw;
  const std::array<double, HALO_SETTINGS> values{halo.x_arcsec,
                                                 halo.y_arcsec,
                                                 deflector.ellipticity,
                                                 halo.gamma,
                                                 halo.kappa,
                                                 halo.angle_deg,
                                                 halo.core_arcsec,
                                                 halo.v_disp_km_s,
                                                 0,
                                                 is_nfw ? 0 : deflector.cut_arcsec,
                                                 is_nfw ? 0 : halo.mass_solar};
  for (int n = 0; n < HALO_SETTINGS; ++n) recipe.of[n] = {values[n], -1, 0};
  recipe.cosine = std::cos(deflector.angle_rad);
  recipe.sine = std::sin(deflector.angle_rad);
  recipe.luminosity = recipe.v_disp_factor = recipe.cut_factor = 1;
  recipe.shape = static_cast<int>(deflector.shape);
  return recipe;
}

/// Makes a galaxy follow one of its potfile's quantities, which is parameter `n`.
void follow_potfile(HaloRecipe& recipe, const Scaling& scaling, double luminosity, Quantity quantity, int n) {
  recipe.luminosity = luminosity;
  if (quantity == Quantity::galaxy_v_disp || quantity == Quantity::vdslope) {
    recipe.of[OF_V_DISP].value = scaling.v_disp_km_s;
    recipe.v_disp_factor = v_disp_factor(luminosity, scaling.vdslope);
    recipe.of[quantity == Quantity::vdslope ? int{OF_VDSLOPE} : int{OF_V_DISP}].parameter = n;
  } else {
    recipe.of[OF_CUT].value = scaling.cut_arcsec;
    recipe.cut_factor = cut_factor(luminosity, scaling.slope);
    recipe.of[quantity == Quantity::slope ? int{OF_SLOPE} : int{OF_CUT}].parameter = n;
  }
}

std::vector<HaloRecipe> own_recipes(const ScaledModel& lens, std::span<const Parameter> parameters) {
  std::vector<HaloRecipe> recipes(lens.model.halos.size());
  std::ranges::transform(lens.model.halos, recipes.begin(), fixed_recipe);
  for (const auto& [halo, size] : lens.nfw) {
    Setting* of = recipes[halo].of;
    of[OF_CONCENTRATION].value = size.concentration;
    of[OF_MASS].value = size.m200_solar;
    of[OF_CUT].value = size.r200_arcsec;
    of[OF_CORE].value = size.scale_arcsec;
    of[OF_V_DISP].value = size.v_disp_km_s;
  }
  for (int n = 0; n < std::ssize(parameters); ++n) {
    const auto [quantity, owner] = parameters[n].variable;
    if (is_of_halo(quantity)) recipes[owner].of[static_cast<int>(quantity)].parameter = n;
    if (!is_of_potfile(quantity)) continue;
    for (const Member& galaxy : lens.potfiles[owner].members) {
      if (depends_on(lens.model.halos[galaxy.halo].profile, quantity))
        follow_potfile(recipes[galaxy.halo], lens.potfiles[owner].scaling, galaxy.luminosity, quantity, n);
    }
  }
  return recipes;
}

bool follows_cosmology(const HaloRecipe& recipe) { return recipe.shape == SHAPE_NFW || recipe.shape == SHAPE_POINT; }

/// Halos with the same key change in the same variants. In the order of the keys, the halos of each variant adjoin.
auto group_key(const HaloRecipe& recipe) {
  std::array<int, 2 + HALO_SETTINGS> key{recipe.plane, follows_cosmology(recipe) ? 1 : 0};
  std::ranges::transform(recipe.of, key.begin() + 2, &Setting::parameter);
  return key;
}

bool changes_with(const HaloRecipe& recipe, std::span<const Parameter> parameters, int n) {
  if (is_of_cosmology(parameters[n].variable.quantity)) return follows_cosmology(recipe);
  return std::ranges::count(recipe.of, n, &Setting::parameter) > 0;
}

}  // namespace

HaloTable::HaloTable(const ScaledModel& lens, std::span<const Parameter> parameters)
    : recipes(own_recipes(lens, parameters)) {
  std::set<double> redshifts;
  for (const Halo& halo : lens.model.halos) redshifts.insert(halo.z);
  for (const double z : redshifts) planes.push_back({z, {}, 0, 0});
  for (std::size_t h = 0; h < recipes.size(); ++h)
    recipes[h].plane =
        narrow(std::ranges::lower_bound(planes, lens.model.halos[h].z, {}, &FitPlane::z) - planes.begin());
  std::ranges::stable_sort(recipes, {}, group_key);

  add_variants(parameters);
  changes.resize(variants.size() * planes.size());
  const int own = narrow(std::ssize(recipes));
  for (int first = 0, end = 0; first < own; first = end) {
    while (end < own && recipes[end].plane == recipes[first].plane) ++end;
    add_plane(recipes[first].plane, {first, end}, parameters);
  }
}

void HaloTable::add_variants(std::span<const Parameter> parameters) {
  const int none_moved = narrow(std::ssize(planes));
  variants.push_back({-1, 0, 0, none_moved});
  variant_of.resize(parameters.size());
  const auto for_each = [&](auto has_quantity, auto add) {
    for (int n = 0; n < std::ssize(parameters); ++n) {
      if (!has_quantity(parameters[n].variable.quantity)) continue;
      add(n);
      variant_of[n] = narrow(std::ssize(variants)) - 1;
    }
  };
  for_each(is_of_cosmology, [&](int n) {
    const int universe = narrow(std::ssize(variants));
    variants.push_back({n, universe, universe, 1});
  });
  const int universes = narrow(std::ssize(variants));
  for_each([](Quantity quantity) { return is_of_halo(quantity) || is_of_potfile(quantity); },
           [&](int n) {
             variants.push_back({n, 0, 0, none_moved});
           });
  for_each([](Quantity quantity) { return quantity == Quantity::redshift; },
           [&](int) {
             if (variants.back().parameter != ALL_REDSHIFTS)
               variants.push_back({ALL_REDSHIFTS, 0, universes, none_moved});
           });
}

IndexRange HaloTable::add_segments(IndexRange halos) {
  const int first = narrow(std::ssize(segments));
  for (int h = halos.first; h < halos.end; h += FIT_SEGMENT)
    segments.push_back({h, std::min(h + FIT_SEGMENT, halos.end)});
  return {first, narrow(std::ssize(segments))};
}

void HaloTable::add_plane(int k, IndexRange halos, std::span<const Parameter> parameters) {
  FitPlane& plane = planes[k];
  plane.own.first = narrow(std::ssize(segments));
  for (int first = halos.first, end = first; first < halos.end; first = end) {
    while (end < halos.end && group_key(recipes[end]) == group_key(recipes[first])) ++end;
    plane.own.end = add_segments({first, end}).end;
  }
  for (int v = 1; v < std::ssize(variants) && variants[v].parameter >= 0; ++v) {
    Variant& variant = variants[v];
    Change& change = changes[v * planes.size() + k];
    for (int s = plane.own.first; s < plane.own.end; ++s) {
      if (!changes_with(recipes[segments[s].first], parameters, variant.parameter)) continue;
      change.replaced = {change.replaced.first == change.replaced.end ? s : change.replaced.first, s + 1};
    }
    if (change.replaced.first == change.replaced.end) continue;
    variant.moved_plane = std::min(variant.moved_plane, k + 1);
    // A velocity scales the deflections that are already summed, unless an earlier plane has moved the rays.
    const Quantity quantity = parameters[variant.parameter].variable.quantity;
    const IndexRange replaced{segments[change.replaced.first].first, segments[change.replaced.end - 1].end};
    const auto scales = [&](const HaloRecipe& recipe) { return recipe.of[OF_V_DISP].parameter == variant.parameter; };
    if ((quantity == Quantity::v_disp || quantity == Quantity::galaxy_v_disp) && k < variant.moved_plane &&
        std::all_of(recipes.begin() + replaced.first, recipes.begin() + replaced.end, scales))
      continue;
    const int first = narrow(std::ssize(recipes));
    for (int h = replaced.first; h < replaced.end; ++h) {
      HaloRecipe copy = recipes[h];
      copy.variant = v;
      recipes.push_back(copy);
    }
    change.by = add_segments({first, narrow(std::ssize(recipes))});
  }
  plane.end_of_variants = narrow(std::ssize(segments));
}

}  // namespace startile::lens::detail

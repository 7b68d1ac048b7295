// From a model's parameters to its distances and its halo table, with those of its variants.

// Returns a setting's value in the variant that moves the parameter `moved`.
ST_FN double value_of(const Fit* f, Setting setting, int moved) {
  if (setting.parameter < 0) return setting.value;
  const double step = setting.parameter == moved ? parameter_of(f, moved).step : 0;
  return values_of(f)[setting.parameter] + step;
}

// The variants that move the cosmology follow variant 0, so a universe has its variant's number.
ST_FN Universe universe_of(const Fit* f, int universe) {
  const int moved = ST_TABLE(f, Variant, variants)[universe].parameter;
  const Setting* of = f->shape->cosmology;
  const double omega_m = value_of(f, of[OF_OMEGA_M], moved);
  const Universe u = {f->shape->h0, omega_m, f->shape->stays_flat ? 1 - omega_m : value_of(f, of[OF_OMEGA_X], moved),
                      value_of(f, of[OF_W0], moved), value_of(f, of[OF_WA], moved)};
  return u;
}

// Returns the comoving distance, or NaN if the redshift lies past the antipode of a closed universe.
ST_FN double distance_to(const Fit* f, const Universe* u, double z) {
  const double comoving = comoving_distance(u, z, ST_TABLE(f, DistanceNode, nodes), FIT_NODES);
  return transverse_distance(u, comoving) < 0 ? NAN : comoving;
}

ST_FN void set_plane(const Fit* f, int universe, int k) {
  const Universe u = universe_of(f, universe);
  const double comoving = distance_to(f, &u, ST_TABLE(f, FitPlane, planes)[k].z);
  ST_GLOBAL double* plane = plane_of(f, universe, k);
  plane[PLANE_DISTANCE] = comoving < least_distance ? least_distance : transverse_distance(&u, comoving);
  plane[PLANE_NEARNESS] = nearness_at(&u, comoving);
}

// Universe 0 also fills the last row of nearnesses, in which the free redshifts have moved.
ST_FN void set_source(const Fit* f, int universe, int s) {
  const FitSystem system = ST_TABLE(f, FitSystem, systems)[s];
  double nearness = system.nearness;
  double moved = nearness;
  if (system.z.parameter >= 0 || f->shape->universes > 1) {
    const Universe u = universe_of(f, universe);
    const double z = value_of(f, system.z, -1);
    const double comoving = distance_to(f, &u, z);
    const double step = value_of(f, system.z, system.z.parameter) - z;
    nearness = nearness_at(&u, comoving);
    moved = nearness_at(&u, comoving + step / expansion_of(&u, z));
  }
  for (int i = system.images.first; i < system.images.end; ++i) {
    row_at(f, f->at.nearness, universe)[i] = nearness;
    if (universe == 0) row_at(f, f->at.nearness, f->shape->universes)[i] = moved;
  }
}

ST_FN void set_halo(const Fit* f, int h) {
  ST_GLOBAL const HaloRecipe* recipe = ST_TABLE(f, HaloRecipe, recipes) + h;
  const Variant variant = ST_TABLE(f, Variant, variants)[recipe->variant];
  double of[HALO_SETTINGS];
  ST_UNROLL for (int n = 0; n < HALO_SETTINGS; ++n) of[n] = value_of(f, recipe->of[n], variant.parameter);
  of[OF_V_DISP] *=
      recipe->of[OF_VDSLOPE].parameter < 0 ? recipe->v_disp_factor : v_disp_factor(recipe->luminosity, of[OF_VDSLOPE]);
  of[OF_CUT] *= recipe->of[OF_SLOPE].parameter < 0 ? recipe->cut_factor : cut_factor(recipe->luminosity, of[OF_SLOPE]);

  double mpc = 0;
  if (recipe->shape == SHAPE_NFW || recipe->shape == SHAPE_POINT) {
    const Universe u = universe_of(f, variant.universe);
    const double z = ST_TABLE(f, FitPlane, planes)[recipe->plane].z;
    mpc = angular_mpc(&u, plane_of(f, variant.universe, recipe->plane)[PLANE_DISTANCE], z);
    if (recipe->shape == SHAPE_NFW) {
      const Surroundings around = surroundings_of(&u, z, mpc);
      const NfwScale size =
          nfw_scale(&around, of[OF_CONCENTRATION], of[OF_MASS], of[OF_CUT], of[OF_CORE], of[OF_V_DISP]);
      of[OF_CORE] = size.scale_arcsec;
      of[OF_V_DISP] = size.v_disp;
    }
  }
  double cosine = recipe->cosine;
  double sine = recipe->sine;
  if (recipe->of[OF_ANGLE].parameter >= 0) {
    cosine = cos(of[OF_ANGLE] * (half_turn / 180));
    sine = sin(of[OF_ANGLE] * (half_turn / 180));
  }
  Halo entry = ST_ZEROS;
  const EntryScale scale =
      set_profile(&entry, recipe->shape, amplitude_of(recipe->shape, of[OF_V_DISP], of[OF_MASS], mpc),
                  of[OF_ELLIPTICITY], of[OF_CORE], of[OF_CUT], of[OF_KAPPA], of[OF_GAMMA], WANT_DEFLECTION);
  const Anchor x = {of[OF_X], 0, 1};
  const Anchor y = {of[OF_Y], 0, 1};
  set_axes(&entry, scale, cosine, sine, x, y);
  halos_of(f)[h] = entry;
}

// Takes one team for each model, whose values are in its workspace.
ST_KERNEL fit_model(FitShape shape, FitMethod method, ST_GLOBAL const char* tables, ST_GLOBAL double* work) {
  const Fit f = fit_of(&shape, tables, work);
  const int universes = method.slopes == SLOPES_NONE ? 1 : shape.universes;
  const int redshifts = shape.planes + shape.systems;
  ST_SHARE(n, 0, universes * redshifts) {
    const int k = n % redshifts;
    if (k < shape.planes) {
      set_plane(&f, n / redshifts, k);
    } else {
      set_source(&f, n / redshifts, k - shape.planes);
    }
  }
  team_sync();
  ST_SHARE(h, 0, method.slopes == SLOPES_NONE ? shape.own_halos : shape.all_halos) set_halo(&f, h);
}

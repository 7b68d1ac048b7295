#include <startile/apps/radio/commands/option_table.hpp>
#include <startile/apps/radio/formats/sky_model.hpp>

namespace startile::cli {

namespace {

using Options = std::vector<RadioOption>;
using S = RadioSettings&;
using V = const Given&;
using Parity = formats::RowSelection::Parity;
using Scheme = radio::Weighting::Scheme;

constexpr Index most_count = 1 << 30;

Options running() {
  return {
      {"name PREFIX", "", "The start of the files' names", [](S s, V v) { s.name = v.text(); }, "", "wsclean"},
      {"predict", "", "Only writes the visibilities of the model files to the sets", [](S s, V) { s.predicts = true; }},
      {"j N", "", "At most this many CPU workers on a rank",
       [](S s, V v) { s.running.threads = v.count(1, most_count); }},
      {"mem PERCENT", "", "Bounds a rank's data buffers by this share of the host's memory, and never over half",
       [](S s, V v) { s.running.memory_percent = v.number(1e-6, 1e6); }},
      {"abs-mem GB", "", "Bounds a rank's data buffers by this many GiB",
       [](S s, V v) { s.running.memory_gib = v.number(1e-6, 1e6); }},
      {"quiet", "", "Prints only warnings and errors", [](S s, V) { s.running.is_quiet = true; }},
      {"v,verbose", "", "Prints a timed line for each phase, and a summary",
       [](S s, V) { s.running.is_quiet = false, s.running.is_verbose = true; }},
      {"wgridder-accuracy E", "", "Bounds the relative error, from 1e-12 to 0.1",
       [](S s, V v) { s.request.epsilon = v.number(1e-12, 0.1); }, "", "1e-4"}};
}

void set_fields(S s, V v) {
  s.selection.takes_all_fields = formats::lower_case(v.text()) == "all";
  s.selection.fields = s.selection.takes_all_fields ? std::vector<int>() : v.counts();
}

void set_model_unit(S s, V v) {
  s.model_jansky = formats::jansky_per_pixel(v.text());
  if (!s.model_jansky) v.refuse("such as Jy/pixel or mJy/pixel");
}

Options selection() {
  return {
      {"pol LIST", "--pol LIST",
       "Stokes parameters, such as I, QU or IQUV (default: I, but every plane of a model that is predicted)",
       [](S s, V v) { s.selection.stokes = v.stokes(), s.names_stokes = true; }},
      {"field LIST", "--field LIST", "Fields that share a phase centre, such as 1,2, or all", set_fields, "", "0",
       "the lowest that has rows"},
      {"spws LIST", "--spw LIST", "Spectral windows, such as 0,2 (default: all)",
       [](S s, V v) { s.selection.windows = v.counts(); }},
      {"", "--channels A:B", "Channels A to B - 1 of each window", [](S s, V v) { s.window_channels = v.range(); }},
      {"channel-range A B", "", "Channels A to B - 1 among the sorted frequencies of all sets",
       [](S s, V v) { s.sorted_channels = v.range(); }},
      {"channels-out K", "--channels-out K", "Cuts the sorted channels into K equal runs, with an image for each",
       [](S s, V v) { s.channels_out = v.count(1, most_parts); }},
      {"interval A B", "--interval A:B", "Time steps A to B - 1 of each input",
       [](S s, V v) { s.selection.time_steps = v.range(); }},
      {"intervals-out T", "--intervals-out T", "Cuts the time steps into T equal runs, with images for each",
       [](S s, V v) { s.intervals_out = v.count(1, most_parts); }},
      {"even-timesteps", "--even-timesteps", "Only the even time steps, counted from 0",
       [](S s, V) { s.selection.parity = Parity::even; }},
      {"odd-timesteps", "--odd-timesteps", "Only the odd time steps", [](S s, V) { s.selection.parity = Parity::odd; }},
      {"minuvw-m METRES", "--minuvw-m METRES", "Leaves out rows with a shorter (u, v, w)",
       [](S s, V v) { s.selection.minuvw_m = v.number(0, 1e18); }},
      {"maxuvw-m METRES", "--maxuvw-m METRES", "Leaves out rows with a longer (u, v, w)",
       [](S s, V v) { s.selection.maxuvw_m = v.number(0, 1e18); }},
      {"model-unit UNIT", "--model-unit UNIT",
       "The unit of the model files that are read, such as mJy/pixel, in place of their BUNIT", set_model_unit,
       "--continue"}};
}

void set_size(S s, V v) {
  const Shape size = v.size();
  s.request.field.nx = size.nx;
  s.request.field.ny = size.ny;
}

void set_scale(S s, V v) {
  s.request.field.dm = v.angle("deg");
  s.scale_lacks_unit = formats::to_number(v.text()).has_value();
  s.request.field.dl = -s.request.field.dm;
}

void set_model_column(S s, V v) { s.model_column = v.text(); }

Options images() {
  return {
      {"size W H", "", "The width and height in pixels. Odd numbers are rounded up", set_size},
      {"", "--size N|NXxNY", "Pixels on each side: even, and at least 16", set_size},
      {"scale ANGLE", "--scale ANGLE", "A pixel's size, such as 2.5asec: in mas, asec, amin, deg or rad", set_scale},
      {"data-column NAME", "--column NAME", "The column to image (default: CORRECTED_DATA if it is there, else DATA)",
       [](S s, V v) { s.selection.column = v.text(); }},
      {"centre RA,DEC", "--centre RA,DEC", "In degrees, for a RICK directory, which has none",
       [](S s, V v) { s.centre = v.direction(); }},
      {"make-psf", "", "Writes the PSF even without CLEAN", [](S s, V) { s.makes_psf = true; }},
      {"make-psf-only", "--make-psf-only", "Writes only the PSF", [](S s, V) { s.makes_only_psf = true; }},
      {"no-dirty", "--no-dirty", "Does not write the dirty image", [](S s, V) { s.keeps_dirty = false; }},
      {"continue", "--continue", "Starts from the model files of an earlier run with this name, and replaces them",
       [](S s, V) { s.continues = true; }},
      {"", "--update-model", "Writes the cleaned model's visibilities to the inputs",
       [](S s, V) { s.updates_model = true; }},
      {"update-model-required", "", "Writes the model's visibilities to the sets, if -mgain is below 1 (default)",
       [](S s, V) { s.updates_model = true; }},
      {"no-update-model-required", "", "Leaves the sets as they are", [](S s, V) { s.updates_model = false; }},
      {"model-column NAME", "--model-column NAME", "The column for the model's visibilities (default MODEL_DATA)",
       set_model_column, "--update-model"}};
}

Options prediction() {
  return {
      {"", "--model-column,--column NAME", "The column to overwrite or create (default MODEL_DATA)", set_model_column}};
}

void set_weight(S s, V v) {
  s.weighting.weight = static_cast<Scheme>(v.choice({"natural", "uniform", "briggs"}));
  if (v.words.size() > 1) s.weighting.robust = v.word(1).number(-10, 10);
}

Options weights() {
  return {{"weight NAME", "", "natural, uniform, or briggs and then its robustness", set_weight, "", "uniform"},
          {"", "--weight NAME", "natural (the default), uniform or briggs", set_weight},
          {"", "--robust R", "Briggs's robustness (default 0). It implies --weight briggs",
           [](S s, V v) { s.weighting.robust = v.number(-10, 10); }},
          {"weighting-rank-filter L", "--rank-filter L",
           "For uniform and briggs: caps a weight cell at L times the mean around it. 0 is off",
           [](S s, V v) { s.weighting.rank_filter = v.number(0, 1e9); }, "", "3", "0"},
          {"padding F", "--padding F", "The weights' grid has F cells for each pixel along an axis (default 1.2)",
           [](S s, V v) { s.weighting.padding = v.number(1, 16); }},
          {"mf-weighting,mfs-weighting", "--mf-weighting",
           "Weights all output channels on one grid, as is the default for joined channels",
           [](S s, V) { s.parts.mf_weighting = true; }},
          {"no-mf-weighting,no-mfs-weighting", "--no-mf-weighting", "Weights each output channel on its own",
           [](S s, V) { s.parts.mf_weighting = false; }},
          {"minuv-l WAVELENGTHS", "--minuv-l WAVELENGTHS", "Gives shorter baselines no weight",
           [](S s, V v) { s.weighting.minuv_l = v.number(0, 1e18); }},
          {"maxuv-l WAVELENGTHS", "--maxuv-l WAVELENGTHS", "Gives longer baselines no weight",
           [](S s, V v) { s.weighting.maxuv_l = v.number(0, 1e18); }},
          {"taper-gaussian ANGLE", "--taper-gaussian ANGLE", "Tapers the weights towards a beam of this width",
           [](S s, V v) { s.weighting.taper_gaussian = v.width(); }},
          {"taper-tukey WAVELENGTHS", "--taper-tukey WAVELENGTHS", "Tapers the weights over this width below maxuv-l",
           [](S s, V v) { s.weighting.taper_tukey = v.number(0, 1e18); }, "--maxuv-l"},
          {"taper-inner-tukey WAVELENGTHS", "--taper-inner-tukey WAVELENGTHS",
           "Tapers the weights over this width above minuv-l",
           [](S s, V v) { s.weighting.taper_inner_tukey = v.number(0, 1e18); }}};
}

/// In WSClean, giving the window or the method is enough to turn local rms on.
radio::LocalRms& local_rms_of(S s) {
  s.parts.uses_local_rms = true;
  return s.parts.local_rms;
}

Options cleaning() {
  return {
      {"niter N", "--niter N", "Cleans, with at most this many components (default 0: no CLEAN)",
       [](S s, V v) { s.cleaning.niter = v.count(0, Index{1} << 40); }},
      {"nmiter N", "--nmiter N", "At most this many major cycles; 0 for any number",
       [](S s, V v) { s.cleaning.nmiter = v.count(0, most_count); }, "--niter", "12", "20"},
      {"gain G", "--gain G", "The part of the peak that a component takes (default 0.1)",
       [](S s, V v) { s.cleaning.gain = v.gain(); }, "--niter"},
      {"mgain G", "--mgain G", "The part of the peak that a major cycle takes",
       [](S s, V v) { s.cleaning.mgain = v.gain(); }, "--niter", "1", "0.8"},
      {"threshold,abs-threshold FLUX", "--threshold FLUX", "Stops at this peak, in Jy unless it says mJy or uJy",
       [](S s, V v) { s.cleaning.threshold = v.jansky(); }, "--niter"},
      {"auto-threshold SIGMAS", "--auto-threshold SIGMAS", "Stops at this multiple of the residual's noise",
       [](S s, V v) { s.cleaning.auto_threshold = v.number(0, 1e9); }, "--niter"},
      {"auto-mask SIGMAS", "--auto-mask SIGMAS", "Cleans to this multiple, and then only where there are components",
       [](S s, V v) { s.cleaning.auto_mask = v.number(0, 1e9); }, "--niter"},
      {"auto-mask-nmiter N", "--auto-mask-nmiter N",
       "At most this many major cycles after that (default 0: any number)",
       [](S s, V v) { s.cleaning.auto_mask_nmiter = v.count(0, most_count); }, "--auto-mask"},
      {"fits-mask FITS", "--mask FITS", "Cleans only where this image or cube, placed by its coordinates, is not 0",
       [](S s, V v) { s.mask = v.text(); }, "--niter"},
      {"clean-border PERCENT", "--clean-border PERCENT", "Does not clean within this share of a side from each edge",
       [](S s, V v) { s.cleaning.clean_border = v.number(0, 50) / 100; }, "--niter"},
      {"no-negative", "--no-negative", "Cleans only positive peaks", [](S s, V) { s.cleaning.no_negative = true; },
       "--niter"},
      {"stop-negative", "--stop-negative", "Stops at the first negative peak",
       [](S s, V) { s.cleaning.stop_negative = true; }, "--niter"},
      {"local-rms", "--local-rms", "Judges each pixel against the noise around it",
       [](S s, V) { s.parts.uses_local_rms = true; }, "--niter"},
      {"local-rms-window BEAMS", "--local-rms-window BEAMS", "The width over which that noise is found (default 25)",
       [](S s, V v) { local_rms_of(s).window = v.number(0.01, 1e6); }, "--local-rms"},
      {"local-rms-method NAME", "--local-rms-method NAME", "rms (the default), or rms-with-min to allow for deep bowls",
       [](S s, V v) {
         local_rms_of(s).with_min = v.choice({"rms", "rms-with-min"}) == 1;
       },
       "--local-rms"},
      {"local-rms-strength S", "--local-rms-strength S", "The power to which that noise counts (default 1)",
       [](S s, V v) { s.parts.local_rms.strength = v.number(0, 10); }, "--local-rms"}};
}

Options joining() {
  return {
      {"join-channels", "--join-channels", "Seeks peaks in the mean of the output channels, and cleans them in each",
       [](S s, V) { s.cleaning.join_channels = true; }},
      {"deconvolution-channels D", "--deconvolution-channels D",
       "Averages the joined channels into D groups for the minor cycle",
       [](S s, V v) { s.cleaning.deconvolution_channels = v.count(0, most_count); }, "--join-channels"},
      {"fit-spectral-pol TERMS", "--fit-spectral-pol TERMS", "Fits a polynomial in frequency to each component",
       [](S s, V v) { s.cleaning.fit_spectral_pol = v.count(0, radio::max_spectral_terms); }, "--join-channels"},
      {"join-polarizations", "--join-polarizations", "Seeks peaks in all polarisations together",
       [](S s, V) { s.cleaning.join_polarizations = true; }, "--niter"},
      {"link-polarizations LIST", "--link-polarizations LIST", "Seeks peaks in these polarisations, and cleans all",
       [](S s, V v) { s.cleaning.link_polarizations = v.stokes(); }, "--niter"}};
}

void set_shape(S s, V v) {
  s.parts.multiscale.shape = static_cast<radio::ScaleShape>(v.choice({"tapered-quadratic", "gaussian"}));
}

Options scales() {
  return {
      {"multiscale", "--multiscale", "Cleans with components of several sizes",
       [](S s, V) { s.parts.uses_multiscale = true; }, "--niter"},
      {"multiscale-scales LIST", "--multiscale-scales LIST",
       "The sizes in pixels, such as 0,8,16 (default: 0, and from 4 beams on by doubling)",
       [](S s, V v) { s.parts.multiscale.scales = v.numbers(); }, "--multiscale"},
      {"multiscale-max-scales N", "--multiscale-max-scales N", "At most this many of the default sizes",
       [](S s, V v) { s.parts.multiscale.max_scales = v.count(0, 1000000); }, "--multiscale"},
      {"multiscale-scale-bias B", "--multiscale-scale-bias B", "Less favours the large sizes (default 0.6)",
       [](S s, V v) { s.parts.multiscale.scale_bias = v.number(0.01, 100); }, "--multiscale"},
      {"multiscale-gain G", "--multiscale-gain G", "The part of its peak that a size loses in a round (default 0.2)",
       [](S s, V v) { s.parts.multiscale.gain = v.gain(); }, "--multiscale"},
      {"multiscale-shape NAME", "--multiscale-shape NAME", "tapered-quadratic (the default) or gaussian", set_shape,
       "--multiscale"},
      {"save-source-list", "--save-source-list",
       "Lists the components of Stokes I in PREFIX-sources.txt, and makes their shape gaussian",
       [](S s, V) { s.saves_sources = true; }, "--niter"}};
}

void set_beam(S s, V v) { s.beam = v.beam(); }

Options beams() {
  return {{"circular-beam", "--circular-beam", "Fits a circle to the PSF", [](S s, V) { s.is_circular = true; }},
          {"elliptical-beam", "", "Fits an ellipse to the PSF (default)", [](S s, V) { s.is_circular = false; }},
          {"fit-beam", "", "Fits the beam unless one is given (default)"},
          {"beam-size ANGLE", "--beam-size ANGLE", "Restores with a circle of this width", set_beam},
          {"beam-shape MAJOR MINOR ANGLE", "--beam-shape MAJOR,MINOR,ANGLE",
           "Restores with this ellipse, whose angle is in degrees from north through east", set_beam}};
}

/// A number that is checked cannot be the next option, taken by mistake.
void any_number(S, V v) { static_cast<void>(v.number(0, 1e18)); }

template <int only>
void only_at(S, V v) {
  if (std::ranges::all_of(v.words, [](const std::string& word) { return formats::to_number(word) == only; })) return;
  v.refuse(std::to_string(only) + ": StarTile has no other value");
}

Options without_effect() {
  constexpr std::string_view reading = "The sets are read once, with no temporary files";
  constexpr std::string_view threads = "All workers share every step";
  constexpr std::string_view gridder = "There is one gridder, at full size and with the accuracy that is asked for";
  constexpr std::string_view cycles = "There is one minor cycle, and CLEAN always ends with a major cycle";
  constexpr std::string_view fixed = "Only at this value";
  return {{"log-time", "", "Lines of progress always have their times"},
          {"temp-dir DIR", "", reading},
          {"reorder,no-reorder", "", reading},
          {"parallel-reordering,parallel-gridding N", "", threads, any_number},
          {"parallel-deconvolution,deconvolution-threads N", "", threads, any_number},
          {"gridder,idg-mode,grid-mode,wstack-grid-mode NAME", "", gridder},
          {"use-wgridder,use-idg", "", gridder},
          {"small-inversion,no-small-inversion,min-grid-resolution,no-min-grid-resolution", "", gridder},
          {"nwlayers,nwlayers-factor,wstack-nwlayers,wstack-nwlayers-factor N", "", gridder, any_number},
          {"kernel-size,oversampling,wstack-kernel-size,wstack-oversampling N", "", gridder, any_number},
          {"baseline-averaging WAVELENGTHS", "", "Samples are never averaged", any_number},
          {"no-fast-subminor,skip-final-iteration", "", cycles},
          {"mgain-boosting F", "", cycles, any_number},
          {"major-iteration-mode NAME", "", cycles},
          {"dd-psf-grid 1 1", "", fixed, only_at<1>},
          {"super-weight 1", "", fixed, only_at<1>},
          {"weighting-rank-filter-size 16", "", fixed, only_at<16>}};
}

Options missing() {
  return {{"apply-primary-beam,grid-with-beam,aterm-*,use-differential-lofar-beam", "",
           "StarTile applies no primary beam or a-terms"},
          {"facet-*,apply-facet-*", "", "StarTile has no facets"},
          {"apply-time-frequency-smearing", "", "StarTile does not model smearing"},
          {"shift", "", "An image is centred on the phase centre, which chgcentre can move"},
          {"fit-spectral-log-pol,squared-channel-joining", "",
           "Channels are joined by their mean, and fitted by polynomials"},
          {"iuwt*", "", "StarTile has plain and multiscale CLEAN"},
          {"restore*", "", "Use -continue with -niter 0 to restore an earlier model"}};
}

}  // namespace

formats::Words RadioOption::wsclean_names() const {
  return wsclean.empty() ? formats::Words() : formats::split_fields(wsclean.substr(0, wsclean.find(' ')), ',');
}

formats::Words RadioOption::wsclean_values() const {
  return formats::split_words(wsclean.substr(std::min(wsclean.find(' '), wsclean.size())));
}

std::string RadioOption::native_flag() const {
  const std::string_view names = native.substr(0, native.find(' '));
  return std::string(names.substr(names.rfind(',') + 1));
}

const std::vector<OptionGroup>& radio_option_table() {
  using enum OptionGroup::Kind;
  static const std::vector<OptionGroup> table{{"Running", for_both, running()},
                                              {"Images", for_image, images()},
                                              {"Prediction", for_predict, prediction()},
                                              {"Selection", for_both, selection()},
                                              {"Weights", for_image, weights()},
                                              {"CLEAN", for_image, cleaning()},
                                              {"Joining", for_image, joining()},
                                              {"Scales", for_image, scales()},
                                              {"The restoring beam", for_image, beams()},
                                              {"Accepted, with no effect", accepted, without_effect()},
                                              {"Refused, as is every option not listed", refused, missing()}};
  return table;
}

}  // namespace startile::cli

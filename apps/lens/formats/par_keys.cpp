#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <startile/apps/lens/formats/par_keys.hpp>
#include <utility>

namespace startile::formats {

namespace {

/// Blanks part the words, and slashes part each word's synonyms. An empty section lists the sections themselves.
struct WordList {
  std::string_view section;
  ParUse use;
  std::string_view words;
};

// The sections and keys of Lenstool 6.8 and Lenstool-HPC, and some that later versions added.
constexpr auto word_lists = std::to_array<WordList>({
    {"", ParUse::read,
     "runmode cosmology/cosmologie field/champ/frame grid/grille potential/potentiel potfile image/images finish/fini"},
    {"", ParUse::fitting, "limit/limits/limite cosmolimit cleanlens dynfile"},
    {"", ParUse::passed_over, "source cline grande/large observation/observ shapemodel shapelimit vfield vfieldlimit"},
    {"", ParUse::unsupported, "multiscale"},

    {"runmode", ParUse::read, "reference"},
    {"runmode", ParUse::fitting, "inverse"},
    {"runmode", ParUse::passed_over,
     "ampli amplif amplifield arclet arclets chi2 corshear cube curv debug dpl fake flexion grid grille image imseeing "
     "local marker mass meanz minchi0 nbgridcells pixel poten profil prop propradius radialprop restart shear "
     "shearfield sort source sourceof study time verbose"},

    {"cosmology", ParUse::number, "model H0 omegaM/omega omegaX/lambda omegaK wX/w0/q wa/w1/n/delta"},

    {"field", ParUse::number, "dmax xmin xmax ymin ymax"},
    {"field", ParUse::passed_over, "lmin lmax"},

    {"grid", ParUse::number, "nlens/nlentille"},
    {"grid", ParUse::fitting, "nlens_opt"},
    {"grid", ParUse::passed_over, "nombre number polaire polar nlens_crit echant sp_exc sigposAs"},
    {"grid", ParUse::unsupported, "spline nmsgrid"},

    {"potential", ParUse::number,
     "profile/profil z_lens x_centre/x_center y_centre/y_center x_centre_wcs/x_center_wcs y_centre_wcs/y_center_wcs "
     "ellipticity/ellipticite/ellipticitymass/gamma ellip_pot angle_pos/ellipticity_angle v_disp/sigma_e kappa "
     "core_radius/scale_radius/re/rcore core_radius_kpc/scale_radius_kpc/re_kpc "
     "cut_radius/virial_radius/r200/rcut cut_radius_kpc/virial_radius_kpc/r200_kpc "
     "concentration/c/beta m200/masse/mass/virial_mass alpha/exponent/exposant/n"},
    // The next keys are labels, figures that Lenstool derives, and parameters of profiles that we refuse.
    {"potential", ParUse::passed_over, "identity nid mag magnitude rhos pmass rc_slope phi einasto_kappacritic"},

    {"potfile", ParUse::number, "type profile/profil zlens/z_lens mag0/r200 core corekpc select"},
    {"potfile", ParUse::read,
     "filein sigma cut cutkpc slope/m200slope vdslope/c200slope vdscatter/vdscat rcutscatter/rcutscat"},
    // The next keys scale the kinds of `filein` that we refuse.
    {"potfile", ParUse::passed_over, "a b m200 c200"},

    {"image", ParUse::number, "forme/form"},
    {"image", ParUse::read, "z_m_limit"},
    {"image", ParUse::fitting, "multfile sigpos sigposArcsec arcletstat critic shearmap sourcefit"},
    {"image", ParUse::passed_over,
     "adjust Dmag iterations mult_wcs n_MonteCarlo newton nfilt npixseeing optMC seeing sigamp sigell squares_par "
     "tosses_sq z_a_limit z_arclet z_opt"},
});

/// By spelling, in lower case.
using Vocabulary = std::map<std::string, ParWord, std::less<>>;

const Vocabulary& vocabulary_of(std::string_view section) {
  static const auto by_section = [] {
    std::map<std::string_view, Vocabulary> all;
    for (const WordList& list : word_lists) {
      for (const std::string_view word : split_words(list.words)) {
        const Words synonyms = split_fields(word, '/');
        for (const std::string_view spelling : synonyms)
          all[list.section][lower_case(spelling)] = {synonyms[0], list.use};
      }
    }
    return all;
  }();
  return by_section.at(section);
}

std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> distance(known.size() + 1);
  std::iota(distance.begin(), distance.end(), 0);
  for (const char letter : typed) {
    std::size_t diagonal = distance[0]++;
    for (std::size_t k = 1; k < distance.size(); ++k) {
      const std::size_t best =
          std::min({distance[k] + 1, distance[k - 1] + 1, diagonal + (letter == known[k - 1] ? 0 : 1)});
      diagonal = std::exchange(distance[k], best);
    }
  }
  return distance.back();
}

/// Returns the known word from which `spelling` differs by one or two slips.
std::optional<ParWord> resembled_word(std::string_view section, std::string_view spelling) {
  const std::string typed = lower_case(spelling);
  for (const std::size_t slips : {1, 2}) {
    for (const auto& [known, word] : vocabulary_of(section)) {
      if (known.size() > 3 * slips && typed.size() <= known.size() + slips && edit_distance(typed, known) == slips)
        return word;
    }
  }
  return std::nullopt;
}

bool runs_into_its_value(std::string_view spelling) { return spelling.find_first_of("=:,;") != std::string_view::npos; }

}  // namespace

std::optional<ParWord> known_section(std::string_view spelling) { return known_key("", spelling); }

std::optional<ParWord> known_key(std::string_view section, std::string_view spelling) {
  const Vocabulary& vocabulary = vocabulary_of(section);
  const auto found = vocabulary.find(lower_case(spelling));
  if (found == vocabulary.end()) return std::nullopt;
  return found->second;
}

bool is_harmless_unknown(std::string_view section, std::string_view spelling) {
  if ((section != "runmode" && section != "image" && section != "grid") || runs_into_its_value(spelling)) return false;
  const auto matters = [](const std::optional<ParWord>& word) {
    return word && word->use != ParUse::passed_over && word->use != ParUse::fitting;
  };
  const auto is_key_of = [&](const WordList& list) { return matters(known_key(list.section, spelling)); };
  return !matters(resembled_word(section, spelling)) && std::ranges::none_of(word_lists, is_key_of);
}

bool resembles_fitting_key(std::string_view section, std::string_view spelling) {
  const std::optional<ParWord> word = resembled_word(section, spelling);
  return word && word->use == ParUse::fitting;
}

std::string advice_on_unknown(std::string_view section, std::string_view spelling) {
  if (!section.empty() && runs_into_its_value(spelling)) return "only blanks may part a key from its values";
  if (section.empty() && known_key("potential", spelling))
    return "this key stands outside any section, so check the `potential` or `end` line above it";
  if (const auto word = resembled_word(section, spelling)) return fmt::format("is it `{}`?", word->name);
  if (section == "cosmology") return "the keys are `H0`, `omegaM`, `omegaX`, `omegaK`, `wX`, `wa` and `model`";
  return "correct it, or put a # before the line";
}

}  // namespace startile::formats

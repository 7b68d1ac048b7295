// The frames that a FITS header states, for images and UVFITS alike.
#pragma once

#include <startile/apps/radio/formats/direction.hpp>
#include <startile/apps/radio/formats/fits_reader.hpp>

namespace startile::formats {

struct StatedFrame {
  std::string system;  ///< RADESYS; empty if it is absent.
  double equinox = 0;  ///< 0 if it is absent.
};

inline StatedFrame stated_frame(const FitsReader& file) {
  StatedFrame stated{file.word("RADESYS").empty() ? file.word("RADECSYS") : file.word("RADESYS")};
  const std::string key = file.word("EQUINOX").empty() ? "EPOCH" : "EQUINOX";
  const std::string year = file.word(key);
  if (year == "J2000" || year == "J2000.0" || year == "B1950" || year == "B1950.0") {  // Text, against the standard.
    stated.equinox = year[0] == 'J' ? 2000 : 1950;
  } else if (!year.empty()) {
    stated.equinox = file.required(key);
  }
  return stated;
}

/// With the FITS standard's defaults, except that a header with neither key is taken for J2000.
inline void set_frame(const FitsReader& file, std::string system, double equinox, Direction& direction) {
  if (system == "J2000") system = "FK5";
  if (equinox == 0) equinox = system == "FK4" ? 1950 : 2000;
  if (system.empty()) system = equinox < 1984 ? "FK4" : "FK5";
  if (system == "ICRS") {
    direction.frame = Frame::icrs;
    return;
  }
  if ((system != "FK4" && system != "FK5") || !(equinox >= 1800 && equinox <= 2200)) {
    file.refuse(
        fmt::format("its coordinates are in {} at the equinox {}, which cannot be converted: give them in "
                    "ICRS, FK5 or FK4",
                    system, equinox));
  }
  direction.frame = system == "FK4" ? Frame::fk4 : equinox == 2000 ? Frame::j2000 : Frame::fk5;
  direction.equinox = equinox;
}

/// SPECSYS, or its equivalent from AIPS's VELREF, to which 256 is added for radio velocities.
inline std::optional<std::string> spectral_frame_of(const FitsReader& file) {
  if (std::string stated = file.word("SPECSYS"); !stated.empty()) return stated;
  constexpr std::array names{"LSRK", "BARYCENT", "TOPOCENT", "LSRD", "GEOCENTR", "SOURCE", "GALACTOC"};
  const double code = std::fmod(file.number("VELREF").value_or(0), 256);
  if (code >= 1 && code <= names.size()) return names.at(static_cast<std::size_t>(code) - 1);
  return {};
}

}  // namespace startile::formats

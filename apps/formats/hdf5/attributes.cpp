#include <array>
#include <charconv>
#include <startile/apps/formats/hdf5/attributes.hpp>

namespace startile::formats {

namespace {

constexpr hssize_t max_attribute_values = 64;

/// `read` fills memory with the one value, of this type, of a dataset or an attribute.
std::string one_string(hid_t type, const std::string& name, const auto& read) {
  if (H5Tget_class(type) != H5T_STRING) return {};
  if (H5Tis_variable_str(type) <= 0) {
    std::string fixed(H5Tget_size(type), '\0');
    if (read(fixed.data()) < 0) refuse(name);
    return fixed.substr(0, fixed.find('\0'));
  }
  char* held = nullptr;
  if (read(static_cast<void*>(&held)) < 0) refuse(name);
  std::string copy = held != nullptr ? held : "";
  H5free_memory(held);
  return copy;
}

class Attributes {
 public:
  Attributes(hid_t dataset, const std::string& name)
      : dataset_(dataset), name_(name), type_(H5Dget_type(dataset), name) {}

  [[nodiscard]] bool has(const char* key) const { return H5Aexists(dataset_, key) > 0; }

  [[noreturn]] void reject(const char* key, std::string_view fault) const {
    throw InputError(fmt::format("{} has an attribute `{}` that {}", name_, key, fault));
  }

  [[nodiscard]] std::string text(const char* key) const {
    if (!has(key)) return {};
    const Handle attribute(H5Aopen(dataset_, key, H5P_DEFAULT), name_);
    const Handle type(H5Aget_type(attribute), name_);
    return count_of(attribute) == 1 ? one_string(type, name_, [&](void* to) { return H5Aread(attribute, type, to); })
                                    : "";
  }

  /// Returns no values for an absent attribute, and the real parts of complex ones.
  [[nodiscard]] std::vector<double> numbers(const char* key) const {
    if (!has(key)) return {};
    if (const std::string words = text(key); !words.empty()) return {number_in(key, words)};
    const Handle attribute(H5Aopen(dataset_, key, H5P_DEFAULT), name_);
    const hssize_t count = count_of(attribute);
    if (count > max_attribute_values) reject(key, fmt::format("has more than {} values", max_attribute_values));
    if (count <= 0) return {};
    const Handle real_part(H5Tcreate(H5T_COMPOUND, sizeof(double)), name_);
    H5Tinsert(real_part, "r", 0, H5T_NATIVE_DOUBLE);
    const hid_t wanted = class_of(key) == H5T_COMPOUND ? hid_t{real_part} : H5T_NATIVE_DOUBLE;
    std::vector<double> values(count, NAN);
    if (H5Aread(attribute, wanted, values.data()) < 0) reject(key, "is not a number");
    return values;
  }

  /// Returns an attribute's numbers as the dataset would store them, since a float's marks are often given as doubles.
  [[nodiscard]] std::vector<double> as_stored(const char* key) const {
    std::vector<double> values = numbers(key);
    if (!values.empty() && H5Tget_class(type_) == H5T_FLOAT && H5Tget_size(type_) < sizeof(double)) {
      // HDF5 turns a double just beyond the largest float into infinity, where rounding gives that float.
      for (double& value : values) value = static_cast<float>(value);
      H5Tconvert(H5T_NATIVE_DOUBLE, type_, values.size(), values.data(), nullptr, H5P_DEFAULT);
      H5Tconvert(type_, H5T_NATIVE_DOUBLE, values.size(), values.data(), nullptr, H5P_DEFAULT);
    }
    return values;
  }

  /// Returns nothing for bounds in words, or in floats on packed integers, which some producers give unpacked.
  [[nodiscard]] std::vector<double> bounds(const char* key, std::size_t count) const {
    if (!has(key) || class_of(key) == H5T_STRING ||
        (H5Tget_class(type_) == H5T_INTEGER && class_of(key) != H5T_INTEGER))
      return {};
    std::vector<double> values = as_stored(key);
    if (values.size() != count) reject(key, fmt::format("has {} values, and must have {}", values.size(), count));
    return values;
  }

  [[nodiscard]] double factor(const char* key, double absent) const {
    if (!has(key)) return absent;
    const std::vector<double> values = numbers(key);
    if (values.size() != 1 || !std::isfinite(values[0])) reject(key, "is not one finite number");
    return values[0];
  }

  /// Without `_FillValue`, netCDF marks unwritten cells with a default of its own. Returns NaN for any other fill.
  [[nodiscard]] double default_fill() const {
    constexpr std::array netcdf_defaults{9.9692099683868690e+36, -32767.0, 65535.0, -2147483647.0, 4294967295.0};
    double fill = 0;
    if (H5Tget_class(type_) == H5T_COMPOUND ||
        H5Pget_fill_value(Handle(H5Dget_create_plist(dataset_), name_), H5T_NATIVE_DOUBLE, &fill) < 0)
      return NAN;
    const std::size_t candidates = H5Tget_class(type_) == H5T_FLOAT ? 1 : netcdf_defaults.size();
    return std::count(netcdf_defaults.begin(), netcdf_defaults.begin() + candidates, fill) > 0 ? fill : NAN;
  }

  [[nodiscard]] bool is_signed_integer() const {
    return H5Tget_class(type_) == H5T_INTEGER && H5Tget_sign(type_) == H5T_SGN_2;
  }

 private:
  [[nodiscard]] hssize_t count_of(hid_t attribute) const {
    return H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), name_));
  }

  [[nodiscard]] H5T_class_t class_of(const char* key) const {
    return H5Tget_class(Handle(H5Aget_type(Handle(H5Aopen(dataset_, key, H5P_DEFAULT), name_)), name_));
  }

  /// Takes a plain number, or the real part of a complex one such as `(nan+nanj)`.
  [[nodiscard]] double number_in(const char* key, std::string_view words) const {
    words.remove_prefix(std::min(words.size(), words.find_first_not_of("(+ ")));
    double value = 0;
    const auto [end, error] = std::from_chars(words.data(), words.data() + words.size(), value);
    const std::string_view rest = words.substr(end - words.data());
    if (error != std::errc() || !(rest.empty() || rest.find_first_of(" +-fF") == 0)) reject(key, "is not a number");
    return value;
  }

  hid_t dataset_;
  const std::string& name_;
  Handle type_;
};

}  // namespace

bool is_packed(hid_t dataset) { return H5Aexists(dataset, "scale_factor") > 0 || H5Aexists(dataset, "add_offset") > 0; }

std::string text_of(hid_t dataset, const std::string& key, const std::string& name) {
  if (!key.empty()) return Attributes(dataset, name).text(key.c_str());
  if (H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset), name)) != 1) return {};
  const Handle type(H5Dget_type(dataset), name);
  return one_string(type, name, [&](void* to) { return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to); });
}

Coding coding_of(hid_t dataset, const std::string& name) {
  const Attributes attributes(dataset, name);
  if (const std::string flag = attributes.text("_Unsigned");
      attributes.is_signed_integer() && (flag.starts_with('t') || flag.starts_with('T')))
    attributes.reject("_Unsigned", "contradicts its signed type: store it as unsigned integers or as floats");

  Coding coding;
  for (const char* key : {"_FillValue", "missing_value"}) {
    for (const double mark : attributes.as_stored(key)) coding.add_mark(mark);
  }
  if (!attributes.has("_FillValue")) coding.add_mark(attributes.default_fill());
  for (const double least : attributes.bounds("valid_min", 1)) coding.least = least;
  for (const double most : attributes.bounds("valid_max", 1)) coding.most = most;
  if (const std::vector<double> range = attributes.bounds("valid_range", 2); !range.empty()) {
    coding.least = range[0];
    coding.most = range[1];
  }
  coding.scale = attributes.factor("scale_factor", 1);
  coding.offset = attributes.factor("add_offset", 0);
  return coding;
}

}  // namespace startile::formats

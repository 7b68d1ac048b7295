// A JSON file that a person wrote. Each refusal names the file, and the value by the name that it is given.
#pragma once

#include <nlohmann/json.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

class JsonFile {
 public:
  using Json = nlohmann::json;

  JsonFile(const std::filesystem::path& path, Index max_bytes);

  [[nodiscard]] const Json& root() const { return root_; }
  [[nodiscard]] const Json::object_t& object(const Json& value, const std::string& name) const;
  [[nodiscard]] double number(const Json& value, const std::string& name) const;
  /// A whole number from 1.
  [[nodiscard]] Index count(const Json& value, const std::string& name, Index most) const;
  [[noreturn]] void unknown(const std::string& key, const std::string& owner) const;
  [[noreturn]] void refuse(std::string_view message) const { place_.refuse(message); }

 private:
  Place place_;
  Json root_;
};

}  // namespace startile::formats

// XML files, whose names are matched in any case.
#pragma once

#include <pugixml.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// An element, which may be absent. It is valid while its file is.
class XmlNode {
 public:
  XmlNode(pugi::xml_node node, const Place& place) : node_(node), place_(&place) {}

  explicit operator bool() const { return !node_.empty(); }
  [[nodiscard]] const Place& place() const { return *place_; }
  /// In lower case.
  [[nodiscard]] std::string tag() const { return lower_case(node_.name()); }
  /// These two are trimmed, and empty where there is none.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string attribute(std::string_view name) const;
  [[nodiscard]] std::string untrimmed_text() const { return node_.text().get(); }

  /// Direct children, with this tag if one is given.
  [[nodiscard]] std::vector<XmlNode> children(std::string_view tag = {}) const;
  /// The first with this tag, and with this `name` attribute if one is given.
  [[nodiscard]] XmlNode child(std::string_view tag, std::string_view name = {}) const;

  /// Follows tags such as `adsHeader/mode`, and refuses a file that lacks one.
  [[nodiscard]] XmlNode at(std::string_view path) const;
  /// Returns the number that such an element holds.
  [[nodiscard]] double number(std::string_view path) const;
  /// Returns the first element below this one that has this tag, at any depth.
  [[nodiscard]] XmlNode descendant(std::string_view tag) const;

  // ISCE nests <component name> and <property name><value>.

  [[nodiscard]] XmlNode component(std::string_view name) const { return child("component", name); }
  /// With nothing for `absent`, it refuses a file that lacks the property.
  [[nodiscard]] std::string property(std::string_view name, const char* absent = nullptr) const;

 private:
  pugi::xml_node node_;
  const Place* place_;
};

inline constexpr Index max_xml_bytes = 64 << 20;

class XmlFile {
 public:
  explicit XmlFile(const std::filesystem::path& path);
  /// Takes a file that has been read already, such as a member of a zip.
  XmlFile(std::string name, std::string_view bytes);
  XmlFile(const XmlFile&) = delete;
  XmlFile& operator=(const XmlFile&) = delete;

  [[nodiscard]] XmlNode root() const { return {document_.document_element(), place_}; }

 private:
  Place place_;
  pugi::xml_document document_;
};

/// A file's name as it must stand in an element. Refuses a name that XML cannot hold.
std::string xml_escaped(std::string_view text);

}  // namespace startile::formats

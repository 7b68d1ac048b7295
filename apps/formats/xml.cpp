#include <unicode/utf8.h>

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/xml.hpp>

namespace startile::formats {

namespace {

std::string bytes_of_xml(const std::filesystem::path& path) {
  const BinaryFile file(path);
  if (file.size() > max_xml_bytes) Place{path}.refuse("it is larger than the limit of 64 MiB");
  return file.start(file.size());
}

std::string trimmed(std::string_view text) {
  constexpr auto blanks = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// XML 1.0 has no way to write other control characters, or bytes that are not UTF-8.
bool fits_xml(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  for (Index at = 0; at < std::ssize(text);) {
    UChar32 c = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro.
    U8_NEXT(bytes, at, std::ssize(text), c);  // A stray byte gives a negative number.
    if ((c < ' ' && c != '\t' && c != '\n' && c != '\r') || c == 0xfffe || c == 0xffff) return false;
  }
  return true;
}

}  // namespace

std::string XmlNode::text() const { return trimmed(node_.text().get()); }

std::string XmlNode::attribute(std::string_view name) const {
  for (const pugi::xml_attribute& one : node_.attributes()) {
    if (lower_case(one.name()) == lower_case(name)) return trimmed(one.value());
  }
  return {};
}

std::vector<XmlNode> XmlNode::children(std::string_view tag) const {
  std::vector<XmlNode> found;
  for (const pugi::xml_node& node : node_.children()) {
    if (node.type() == pugi::node_element && (tag.empty() || lower_case(node.name()) == lower_case(tag)))
      found.emplace_back(node, *place_);
  }
  return found;
}

XmlNode XmlNode::child(std::string_view tag, std::string_view name) const {
  for (const XmlNode& node : children(tag)) {
    if (name.empty() || lower_case(node.attribute("name")) == lower_case(name)) return node;
  }
  return {{}, *place_};
}

XmlNode XmlNode::at(std::string_view path) const {
  XmlNode found = *this;
  for (const std::string_view tag : split_fields(path, '/')) found = found.child(tag);
  if (!found) place_->refuse(fmt::format("{} has no `{}`", in_quotes(node_.name()), path));
  return found;
}

double XmlNode::number(std::string_view path) const {
  return place_->number(at(path).text(), fmt::format("`{}`", path));
}

XmlNode XmlNode::descendant(std::string_view tag) const {
  return {node_.find_node([&](const pugi::xml_node& node) { return lower_case(node.name()) == lower_case(tag); }),
          *place_};
}

std::string XmlNode::property(std::string_view name, const char* absent) const {
  const XmlNode node = child("property", name);
  if (node) return node.child("value") ? node.child("value").text() : node.text();
  if (absent != nullptr) return absent;
  const std::string owner = attribute("name");
  place_->refuse(fmt::format("{} has no property `{}`", owner.empty() ? "it" : in_quotes(owner), name));
}

XmlFile::XmlFile(const std::filesystem::path& path) : XmlFile(path, bytes_of_xml(path)) {}

XmlFile::XmlFile(std::string name, std::string_view bytes) : place_{std::move(name)} {
  const pugi::xml_parse_result result = document_.load_buffer(bytes.data(), bytes.size());
  if (!result)
    place_.refuse(fmt::format("it is not XML: {} at byte {}", lower_case(result.description()), result.offset));
}

std::string xml_escaped(std::string_view text) {
  if (!fits_xml(text)) {
    Place{std::string(text)}.refuse(
        "an XML header cannot hold this name, which is not UTF-8 or has a control character: choose another");
  }
  std::string escaped;
  for (const char c : text) {
    // GDAL drops a plain space at the start.
    const bool is_plain =
        static_cast<unsigned char>(c) >= (escaped.empty() ? '!' : ' ') && c != '<' && c != '>' && c != '&';
    escaped += is_plain ? std::string(1, c) : fmt::format("&#{};", int{c});
  }
  return escaped;
}

}  // namespace startile::formats

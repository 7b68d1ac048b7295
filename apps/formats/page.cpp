#include <fmt/format.h>

#include <startile/apps/formats/page.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/runtime/detail/system/json_text.hpp>

namespace startile::formats {

std::string escaped(const std::string& text) {
  // The round trip replaces bytes that are not UTF-8.
  const auto valid = nlohmann::json::parse(detail::json_text(nlohmann::json(on_one_line(text))));
  std::string safe;
  for (const char c : valid.get<std::string>())
    safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
  return safe;
}

std::string page_start(const std::string& title, std::string_view more_style) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta name="viewport" content="width=device-width"/>
<title>{0}</title>
<style>
body {{ font: 14px system-ui, sans-serif; margin: 24px; color: #222; background: #fff }}
h1 {{ font-size: 20px; overflow-wrap: anywhere }}
h2 {{ font-size: 17px; border-bottom: 1px solid #ccc }}
section {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(340px, 1fr)); gap: 12px }}
figure {{ margin: 0 }}
figcaption {{ text-align: center; font-weight: 600 }}
p {{ margin: 0; font-size: 12px; text-align: center }}
span {{ display: inline-block; margin: 0 4px }}
text {{ font-size: 11px; fill: #444 }}
path {{ fill: none }}
circle {{ fill: currentColor }}
.grid {{ stroke: #e6e6e6 }}
.frame {{ stroke: #777 }}
.curve {{ stroke: currentColor; stroke-width: 1.6; stroke-linecap: round; stroke-linejoin: round }}
.dot {{ stroke: currentColor; stroke-width: 4; stroke-linecap: round; opacity: 0.5 }}
.odd {{ stroke: #d00; stroke-dasharray: 4 3 }}
{1}</style>
</head>
<body>
<h1>{0}</h1>
)",
                     escaped(title), more_style);
}

}  // namespace startile::formats

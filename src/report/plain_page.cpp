#include "report/plain_page.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "data/output_path.h"
#include "flatout/text.h"

namespace flatout::inline report {
namespace {

constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --text: #1b2028; --faint: #606a78;
  --line: #e2e5ea; --first: #2563d0; --second: #d4560a; }
@media (prefers-color-scheme: dark) { :root { --page: #101317; --card: #1a1e25; --text: #e6e9ee;
  --faint: #98a2b1; --line: #2d333d; --first: #6ca5ff; --second: #ff9a4d; } }
body { max-width: 62rem; margin: 0 auto; padding: 1rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
section { margin: 1rem 0; padding: .25rem 1.25rem .75rem; background: var(--card); border-radius: 8px; }
h2 { font-size: 1.1rem; }
pre { margin: 1rem 0 0; padding: .4rem .6rem; background: var(--page); white-space: pre-wrap; }
pre + p { margin-top: .4rem; }
details { margin: .75rem 0; color: var(--faint); }
summary { cursor: pointer; }
.bars { display: grid; grid-template-columns: fit-content(45%) 1fr max-content; gap: .3rem .75rem;
  align-items: center; margin: 1rem 0; }
.bars div { display: flex; height: 1rem; }
.bars i { background: var(--first); }
.bars b { background: var(--second); }
.bars output, td, th { text-align: right; font-variant-numeric: tabular-nums; }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(8.5rem, 1fr)); gap: 1rem .75rem;
  margin-bottom: .75rem; font-size: .8rem; }
figure, dl, dd { margin: 0; }
figure img { width: 100%; aspect-ratio: 1; object-fit: contain; border-radius: 6px; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 .5rem; }
dd { text-align: right; }
dt, small { color: var(--faint); }
svg { width: 100%; }
svg text { fill: var(--faint); font-size: 12px; }
svg line { stroke: var(--line); }
svg polyline { fill: none; stroke-width: 2; }
.legend span { margin-right: 1.5rem; }
.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; overflow-wrap: normal; }
td, th { padding: .25rem .5rem; border-bottom: 1px solid var(--line); }
th { color: var(--faint); font-weight: 500; }
td:first-child, th:first-child { padding-left: 0; text-align: left; }
)";

std::string element(const char* tag, const std::string& text) {
  std::string escaped;
  for (const char character : printable(text)) {
    escaped += character == '<' ? "&lt;" : character == '&' ? "&amp;" : std::string(1, character);
  }
  return fmt::format("<{0}>{1}</{0}>", tag, escaped);
}

std::string row_of(const char* tag, const std::vector<std::string>& cells) {
  std::string row = "<tr>";
  for (const std::string& cell : cells) row += element(tag, cell);
  return row + "</tr>\n";
}

// Round values that span some numbers in a few steps.
struct Axis {
  double least = 0;
  double step = 1;
  int steps = 1;

  explicit Axis(const std::vector<double>& values) {
    if (values.empty()) return;
    const auto [low, high] = std::ranges::minmax(values);
    const double rough = std::max({high - low, std::abs(high) / 50, 1e-6}) / 5;
    step = std::pow(10, std::ceil(std::log10(rough)));
    step /= step / 5 >= rough ? 5 : step / 2 >= rough ? 2 : 1;
    least = step * std::floor(low / step);
    steps = std::max(1, static_cast<int>(std::ceil((high - least) / step)));
  }
  double share(double value) const { return (value - least) / (step * steps); }
};

std::string line_chart(const std::string& across, std::vector<PlainPage::Line> lines,
                       std::span<const char* const> colours) {
  constexpr std::size_t kMostDots = 40;
  std::vector<double> xs;
  std::vector<double> ys;
  for (PlainPage::Line& line : lines) {
    std::erase_if(line.points,
                  [](const auto& point) { return !std::isfinite(point.first + point.second); });
    for (const auto& [x, y] : line.points) {
      xs.push_back(x);
      ys.push_back(y);
    }
  }
  const Axis along(xs);
  const Axis up(ys);
  const auto x_of = [&](double value) { return 50 + 830 * along.share(value); };
  const auto y_of = [&](double value) { return 250 - 240 * up.share(value); };
  std::string svg = R"(<svg viewBox="0 0 900 295">)";
  for (int tick = 0; tick <= up.steps; ++tick) {
    const double value = up.least + tick * up.step;
    svg += fmt::format(
        R"(<line x1="50" x2="880" y1="{0:.1f}" y2="{0:.1f}"/><text x="42" y="{0:.1f}" dy="4" text-anchor="end">{1:.4g}</text>)",
        y_of(value), value);
  }
  for (int tick = 0; tick <= along.steps; ++tick) {
    const double value = along.least + tick * along.step;
    svg += fmt::format(R"(<text x="{:.1f}" y="270" text-anchor="middle">{:g}</text>)", x_of(value),
                       value);
  }
  svg += R"svg(<g transform="translate(465 290)" text-anchor="middle">)svg" +
         element("text", across) + "</g>";
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const char* colour = colours[index % colours.size()];
    std::string points;
    for (const auto& [x, y] : lines[index].points) {
      points += fmt::format("{:.1f},{:.1f} ", x_of(x), y_of(y));
      if (lines[index].points.size() <= kMostDots)
        svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)", x_of(x), y_of(y),
                           colour);
    }
    svg += fmt::format(R"(<polyline stroke="{}" points="{}"/>)", colour, points);
  }
  return svg + "</svg>\n";
}

}  // namespace

PlainPage::PlainPage(const std::string& title)
    : title_(title), body_("<header>" + element("h1", title)) {}

void PlainPage::section(const std::string& heading) {
  const bool first = body_.find("</header>") == std::string::npos;
  body_ += (first ? "</header>\n<section>" : "</section>\n<section>") + element("h2", heading);
}

void PlainPage::paragraph(const std::string& text) { body_ += element("p", text) + '\n'; }

void PlainPage::command(const std::string& text) { body_ += element("pre", text) + '\n'; }

void PlainPage::folded(const std::string& summary, const std::vector<std::string>& paragraphs) {
  body_ += "<details>" + element("summary", summary);
  for (const std::string& text : paragraphs) paragraph(text);
  body_ += "</details>\n";
}

void PlainPage::bars(const std::vector<Bar>& rows) {
  double longest = 1e-300;
  for (const Bar& bar : rows) longest = std::max(longest, bar.first + bar.second);
  body_ += "<div class=\"bars\">\n";
  for (const Bar& bar : rows) {
    body_ += fmt::format(
        "{}<div><i style=\"width:{:.2f}%\"></i><b style=\"width:{:.2f}%\"></b></div>{}\n",
        element("span", bar.label), 100 * bar.first / longest, 100 * bar.second / longest,
        element("output", bar.figure));
  }
  body_ += "</div>\n";
}

void PlainPage::table(const std::vector<std::string>& headings,
                      const std::vector<std::vector<std::string>>& rows) {
  body_ += "<div class=\"table\"><table>\n" + row_of("th", headings);
  for (const std::vector<std::string>& row : rows) body_ += row_of("td", row);
  body_ += "</table></div>\n";
}

void PlainPage::gallery(const Gallery& gallery) {
  section(gallery.title);
  paragraph(gallery.note);
  body_ += fmt::format("<div class=\"gallery\" id=\"{}\">\n", gallery.id);
  for (const Figure& figure : gallery.figures) {
    body_ += fmt::format("<figure><img alt=\"\" src=\"{}\"><dl>", picture_url(figure.picture));
    for (const auto& [name, value] : figure.lines)
      body_ += element("dt", name) + element("dd", value);
    body_ += "</dl>" + element("small", figure.path) + "</figure>\n";
  }
  body_ += "</div>\n";
}

void PlainPage::chart(const std::string& across, const std::vector<Line>& lines) {
  constexpr std::array kColours{"#2f74e0", "#e0690f", "#1a9a62", "#b04fc9", "#d6405f", "#8a8a2a"};
  body_ += line_chart(across, lines, kColours) + "<p class=\"legend\">";
  for (std::size_t index = 0; index < lines.size(); ++index)
    body_ += fmt::format("<b style=\"color:{}\">&#9679;</b> {} ", kColours[index % kColours.size()],
                         element("span", lines[index].label));
  body_ += "</p>\n";
}

std::string PlainPage::html() const {
  return fmt::format(R"({}<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
{}
<style>{}</style>
</head>
<body>
{}</section>
</body>
</html>
)",
                     kPageOpening, element("title", title_), kStyle, body_);
}

}  // namespace flatout::inline report

#include "report/plain_page.h"

#include <fmt/core.h>

#include <algorithm>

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

#pragma once

#include <string>
#include <vector>

#include "report/pictures.h"

namespace flatout::inline report {

// A self-contained page of text, tables and bar charts, without scripts. All text stays text.
class PlainPage {
 public:
  struct Bar {
    std::string label;
    double first = 0;   // blue
    double second = 0;  // orange, after it
    std::string figure;
  };

  struct Line {
    std::string label;
    std::vector<std::pair<double, double>> points;  // across and up
  };

  explicit PlainPage(const std::string& title);

  void section(const std::string& heading);
  void paragraph(const std::string& text);
  void command(const std::string& text);
  // Paragraphs that show when the summary is clicked.
  void folded(const std::string& summary, const std::vector<std::string>& paragraphs);
  void bars(const std::vector<Bar>& rows);
  void table(const std::vector<std::string>& headings,
             const std::vector<std::vector<std::string>>& rows);

  // A section of its own.
  void gallery(const Gallery& gallery);
  // Points that are not finite are left out.
  void chart(const std::string& across, const std::vector<Line>& lines);

  std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace flatout::inline report

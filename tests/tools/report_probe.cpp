// Usage: report_probe REPORT.json FOLDER
// Writes report.html and an event file for a RunReport given as JSON, so that tests can make runs
// that would take hours to train. Names are Latin-1, one character a byte, and so can hold any
// bytes. Numbers that are not finite are strings.

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "report/event_file.h"
#include "report/html_report.h"

namespace flatout {
namespace {

using Json = nlohmann::json;

std::string bytes(const Json& latin1) {
  const std::string utf8 = latin1;
  std::string result;
  for (std::size_t at = 0; at < utf8.size(); ++at) {
    const auto lead = static_cast<unsigned char>(utf8[at]);
    result += static_cast<char>(lead < 0x80 ? lead : lead << 6U | (utf8[++at] & 0x3f));
  }
  return result;
}

double number(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

RunReport read_report(const Json& given) {
  RunReport report{.title = bytes(given.at("title")),
                   .status = bytes(given.at("status")),
                   .running = given.at("running"),
                   .planned_steps = given.at("planned_steps"),
                   .epoch_steps = given.at("epoch_steps")};
  if (!given.at("best_step").is_null()) report.best_step = given["best_step"].get<std::int64_t>();
  for (const Json& fact : given.at("facts")) {
    report.facts.push_back({bytes(fact[0]), bytes(fact[1])});
  }
  for (const Json& point : given.at("training")) {
    report.history.training.push_back({point[0], number(point[1]), number(point[2]),
                                       number(point[3]), number(point[4]), number(point[5])});
  }
  for (const Json& point : given.at("validation")) {
    report.history.validation.push_back({point[0], number(point[1]), number(point[2])});
  }
  for (const Json& name : given.at("classes")) report.classes.push_back(bytes(name));
  for (const Json& cell : given.at("confusion")) {
    report.confusion.push_back({cell[0], cell[1], cell[2]});
  }
  for (const Json& mistake : given.at("mistakes")) {
    report.mistakes.push_back({bytes(mistake[0]),
                               mistake[1],
                               mistake[2],
                               number(mistake[3]),
                               {mistake[4], mistake[5], mistake[6]}});
  }
  return report;
}

}  // namespace
}  // namespace flatout

int main(int argc, char** argv) {
  using namespace flatout;
  if (argc != 3) {
    std::fputs("usage: report_probe REPORT.json FOLDER\n", stderr);
    return 2;
  }
  const RunReport report = read_report(Json::parse(std::ifstream(argv[1])));
  const std::filesystem::path folder = argv[2];
  write_file(folder / "report.html", html_report(report));
  EventFile(folder).update(report.history);
}

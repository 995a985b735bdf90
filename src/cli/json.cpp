#include "cli/json.h"

#include <fmt/core.h>

#include "flatout/text.h"

namespace flatout::cli {
namespace {

void make_valid(Json& value) {
  if (value.is_string()) value = valid_utf8(value.get<std::string>());
  if (!value.is_structured()) return;
  for (Json& item : value) make_valid(item);
}

}  // namespace

std::string dump(Json document) {
  make_valid(document);
  return document.dump(2) + '\n';
}

Json skipped_json(const std::vector<SkippedFile>& skipped) {
  Json list = Json::array();
  for (const SkippedFile& file : skipped) {
    list.push_back({{"path", file.path}, {"reason", file.reason}});
  }
  return list;
}

std::string skipped_text(const std::vector<SkippedFile>& skipped) {
  if (skipped.empty()) return "";
  return fmt::format("Skipped {} unreadable file{}\n", skipped.size(),
                     skipped.size() == 1 ? "" : "s");
}

}  // namespace flatout::cli

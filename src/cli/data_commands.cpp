#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "data/option_fields.h"

namespace flatout::cli {
namespace {

constexpr const char* kDataHelp = "Class folders, a manifest, IDX files, tar shards or a pack";
constexpr const char* kThreadsHelp = "Threads to use; 0 means all that are allowed";

// A heading and the first few lines under it; nothing if there are none.
std::string section(const std::string& heading, const std::vector<std::string>& lines) {
  constexpr std::size_t kMostLines = 30;
  if (lines.empty()) return "";
  std::string text = heading + ":\n";
  for (std::size_t index = 0; index < std::min(lines.size(), kMostLines); ++index) {
    text += "  " + printable(lines[index]) + '\n';
  }
  if (lines.size() <= kMostLines) return text;
  return text + fmt::format("  and {} more (--json has all)\n", lines.size() - kMostLines);
}

std::string check_text(const CheckResult& result) {
  const bool has_parts = result.val_samples > 0;
  std::vector<std::string> classes;
  for (const ClassCount& counts : result.classes) {
    classes.push_back(fmt::format("{:8}{}  {}", counts.count - counts.val_count,
                                  has_parts ? fmt::format(" {:8}", counts.val_count) : "",
                                  counts.name));
  }
  std::vector<std::string> skipped;
  for (const SkippedFile& file : result.skipped) skipped.push_back(file.path + ": " + file.reason);
  std::vector<std::string> duplicates;
  for (const DuplicateFile& file : result.duplicates) {
    duplicates.push_back(file.path + " = " + file.original);
  }
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const SkippedFile& file : result.ignored) by_reason[file.reason].push_back(file.path);
  std::vector<std::string> ignored;
  for (const auto& [reason, paths] : by_reason) {
    ignored.push_back(fmt::format("{}: {}{}", reason, paths[0],
                                  paths.size() > 1 ? " and others (--json lists them)" : ""));
  }
  const auto range = [](const SideRange& side) {
    return fmt::format("{} to {} (median {})", side.least, side.most, side.median);
  };
  return section(has_parts ? "Training and validation images by class" : "Images by class",
                 classes) +
         section("Ignored", ignored) +
         section(has_parts ? "Validation files that are also training files" : "Identical files",
                 duplicates) +
         section("Unreadable", skipped) +
         fmt::format(
             "Height {}, width {}\nRead as {}: {} readable images of {} classes, {} "
             "unreadable, {} duplicated\n",
             range(result.height), range(result.width), result.layout, result.samples,
             result.classes.size(), skipped.size(), duplicates.size());
}

Report report(const CheckResult& result) {
  Json classes = Json::array();
  for (const ClassCount& counts : result.classes) {
    classes.push_back(
        {{"name", counts.name}, {"count", counts.count}, {"val_count", counts.val_count}});
  }
  Json duplicates = Json::array();
  for (const DuplicateFile& file : result.duplicates) {
    duplicates.push_back({{"path", file.path}, {"original", file.original}});
  }
  const auto range = [](const SideRange& side) {
    return Json{{"min", side.least}, {"median", side.median}, {"max", side.most}};
  };
  return {dump({{"layout", result.layout},
                {"classes", classes},
                {"samples", result.samples},
                {"val_samples", result.val_samples},
                {"height", range(result.height)},
                {"width", range(result.width)},
                {"duplicates", duplicates},
                {"skipped", skipped_json(result.skipped)},
                {"ignored", skipped_json(result.ignored)}}),
          check_text(result)};
}

Report report(const PreviewResult& result, const std::string& out) {
  Json tiles = Json::array();
  std::string text;
  for (const PreviewTile& tile : result.tiles) {
    tiles.push_back({{"path", tile.path}, {"class", tile.class_name}});
    const bool ends_row = tiles.size() % result.columns == 0 || tiles.size() == result.tiles.size();
    text += printable(tile.class_name) + (ends_row ? "\n" : " | ");
  }
  return {dump({{"out", out},
                {"columns", result.columns},
                {"tiles", tiles},
                {"skipped", skipped_json(result.skipped)}}),
          text + skipped_text(result.skipped) +
              fmt::format("Wrote {}, with the classes above\n", printable(out))};
}

Report report(const PackResult& result, const std::string& out) {
  return {dump({{"out", out},
                {"samples", result.samples},
                {"val_samples", result.val_samples},
                {"bytes", result.bytes},
                {"skipped", skipped_json(result.skipped)}}),
          skipped_text(result.skipped) + fmt::format("Wrote {}: {} images, {}\n", printable(out),
                                                     result.samples, format_bytes(result.bytes))};
}

void add_check(const Command& command) {
  const auto options = std::make_shared<CheckOptions>();
  command.argument("DATA", options->data, kDataHelp);
  command("val", options->val, "Validation data to check with it");
  command("threads", options->threads, kThreadsHelp);
  for_each_field(options->reading, command);
  command.on_run([options](Observer& observer) { return report(check_data(*options, observer)); });
}

void add_preview(Command command) {
  const auto options = std::make_shared<PreviewOptions>();
  command.argument("DATA", options->data, kDataHelp);
  command("out", options->out, "The PNG file to write");
  command.force(options->force);
  command("count", options->count, "Images on the sheet");
  command("img-size", options->img_size,
          "Input size: 224 or 224x320 (default: 224, or tiny images' own)");
  command("fit", options->fit, "crop or squash (default: squash only tiny images)");
  command("seed", options->seed, "Chooses the images and their variations");
  command("threads", options->threads, kThreadsHelp);
  for_each_field(options->reading, command);
  command.section("Augmentation");
  for_each_field(options->augmentation, command);
  command.on_run([options](Observer& observer) {
    return report(preview_data(*options, observer), options->out);
  });
}

void add_pack(const Command& command) {
  const auto options = std::make_shared<PackOptions>();
  command.argument("DATA", options->data, kDataHelp);
  command("out", options->out, "The pack to write (required)");
  command.force(options->force);
  command("shrink", options->shrink,
          "Store pixels with a shorter side of at most this; 0 stores the files as they are");
  command("strict", options->strict, "Stop at the first unreadable image");
  command("threads", options->threads, kThreadsHelp);
  for_each_field(options->reading, command);
  command.on_run([options](Observer& observer) {
    return report(pack_data(*options, observer), options->out);
  });
}

}  // namespace

void add_data_commands(const Command& root) {
  const Command data = root.subcommand("data", "Check, preview or pack a data set");
  add_check(data.subcommand("check", "Decode every image; report classes, sizes and faults",
                            "  flatout data check photos"));
  add_preview(data.subcommand("preview", "Draw augmented images as the network gets them",
                              "  flatout data preview photos --augment strong"));
  add_pack(data.subcommand("pack", "Store a data set as one file",
                           "  flatout data pack photos --out photos.pack --shrink 320"));
}

}  // namespace flatout::cli

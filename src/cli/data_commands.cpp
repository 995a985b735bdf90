#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>

#include "cli/commands.h"
#include "cli/json.h"
#include "flatout/fields.h"
#include "flatout/text.h"

namespace flatout::cli {
namespace {

constexpr const char* kDataHelp = "Class folders, a label table, IDX files, tar shards or a pack";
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

std::string classes_text(const CheckResult& result) {
  const bool has_val = result.val_samples > 0;
  const bool has_test = result.test_samples > 0;
  std::vector<std::string> lines;
  for (const ClassCount& counts : result.classes) {
    lines.push_back(fmt::format("{:8}{}{}  {}", counts.count - counts.val_count - counts.test_count,
                                has_val ? fmt::format(" {:8}", counts.val_count) : "",
                                has_test ? fmt::format(" {:8}", counts.test_count) : "",
                                counts.name));
  }
  const char* parts = has_val ? "Training and validation images" : "Images";
  if (has_test)
    parts = has_val ? "Training, validation and test images" : "Training and test images";
  return section(fmt::format("{} by class", parts), lines);
}

std::string content_text(const CheckResult& result) {
  std::vector<std::string> conflicts;
  for (const LabelConflict& conflict : result.conflicts) {
    conflicts.push_back(fmt::format("{} ({}) = {} ({})", conflict.path, conflict.class_name,
                                    conflict.other_path, conflict.other_class_name));
  }
  std::vector<std::string> narrow;
  for (const ValueUse& use : result.values) {
    if (!use.barely_used) continue;
    narrow.push_back(
        fmt::format("{:g} to {:g}, of 0 to {:g}; {}", use.least, use.most, use.type_most,
                    use.type_most == 255
                        ? "these 8-bit images are nearly flat, so export them with more contrast"
                        : "training stretches such images to its --pixel-range"));
  }
  std::vector<std::string> unsupported;
  for (const auto& [type, count] : result.unsupported) {
    unsupported.push_back(fmt::format("{:8}  {}", count, type));
  }
  return section("The same picture under two labels", conflicts) +
         section("Blank images", result.blank) +
         section("Values that barely use their range", narrow) +
         section("Types that are not supported", unsupported);
}

std::string check_text(const CheckResult& result) {
  const bool has_parts = result.val_samples + result.test_samples > 0;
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
  return classes_text(result) + section("Ignored", ignored) +
         section(has_parts ? "Files that are also in another part" : "Identical files",
                 duplicates) +
         content_text(result) + section("Unreadable", skipped) +
         fmt::format(
             "Height {}, width {}\nRead as {}: {} readable images of {} classes, {} "
             "unreadable, {} duplicated, {} in conflict, {} blank\n",
             range(result.height), range(result.width), result.layout, result.samples,
             result.classes.size(), skipped.size(), duplicates.size(), result.conflicts.size(),
             result.blank.size());
}

Report report(const CheckResult& result) {
  Json classes = Json::array();
  for (const ClassCount& counts : result.classes) {
    classes.push_back({{"name", counts.name},
                       {"count", counts.count},
                       {"val_count", counts.val_count},
                       {"test_count", counts.test_count}});
  }
  Json duplicates = Json::array();
  for (const DuplicateFile& file : result.duplicates) {
    duplicates.push_back({{"path", file.path}, {"original", file.original}});
  }
  Json conflicts = Json::array();
  for (const LabelConflict& conflict : result.conflicts) {
    conflicts.push_back({{"path", conflict.path},
                         {"class", conflict.class_name},
                         {"other_path", conflict.other_path},
                         {"other_class", conflict.other_class_name}});
  }
  Json values = Json::array();
  for (const ValueUse& use : result.values) {
    values.push_back({{"min", use.least},
                      {"max", use.most},
                      {"type_max", use.type_most},
                      {"barely_used", use.barely_used}});
  }
  const auto range = [](const SideRange& side) {
    return Json{{"min", side.least}, {"median", side.median}, {"max", side.most}};
  };
  return {dump({{"layout", result.layout},
                {"classes", classes},
                {"samples", result.samples},
                {"val_samples", result.val_samples},
                {"test_samples", result.test_samples},
                {"height", range(result.height)},
                {"width", range(result.width)},
                {"values", values},
                {"pixel_flags", result.pixel_flags},
                {"duplicates", duplicates},
                {"conflicts", conflicts},
                {"blank", result.blank},
                {"unsupported", result.unsupported},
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
  command.main_flags({"out", "count", "img-size", "fit", "seed", "augment"});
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
  const Command data = root.subcommand("data", "Check, audit, preview or pack a data set");
  add_check(data.subcommand("check", "Decode every image; report classes, sizes and faults",
                            "  flatout data check photos"));
  add_audit_command(data);
  add_preview(data.subcommand("preview", "Draw augmented images as the network gets them",
                              "  flatout data preview photos --augment strong"));
  add_pack(data.subcommand("pack", "Store a data set as one file",
                           "  flatout data pack photos --out photos.pack --shrink 320"));
}

}  // namespace flatout::cli

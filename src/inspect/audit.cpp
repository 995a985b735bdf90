#include "flatout/audit.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "data/output_path.h"
#include "profile/scratch_folder.h"
#include "recipe/backbone.h"
#include "recipe/frozen_stage.h"
#include "report/csv_cell.h"
#include "report/plain_page.h"

namespace flatout {
namespace {

namespace fs = std::filesystem;

RunInputs open_whole(TrainOptions& options, Context context) {
  RunInputs inputs{open_training_data({.data = options.data,
                                       .splits = false,
                                       .reading = options.reading,
                                       .allows_copies = true,
                                       .keeps_content_keys = true},
                                      context)};
  inputs.survey = survey_images(inputs.data.train, context, rule_request(options.reading));
  options.reading.frames = frames_to_take(options.reading, inputs.survey);
  return inputs;
}

// Unlike the choice of a penalty, this scores every image.
void add_training_suspects(FrozenStage& stage, Findings& findings) {
  constexpr int kFolds = 5;
  const FeatureTable& table = stage.training.table;
  for (Fold& fold : make_folds(table.rows, table.all(), kFolds, 0)) {
    // An image whose class is missing from the rest would always be doubted.
    std::vector<bool> known(stage.model.spec.classes.size());
    for (const std::uint32_t row : fold.training) known[table.rows[row].label] = true;
    std::erase_if(fold.held_out, [&](std::uint32_t row) { return !known[table.rows[row].label]; });
    if (fold.held_out.empty()) continue;
    const FittedHead head = stage.fitter->fit(fold.training, stage.choice);
    findings.add_suspects(stage.fitter->try_on(head, table, fold.held_out), table, fold.held_out,
                          0);
  }
}

AuditResult result_of(const Findings& findings, const std::vector<ClassLabel>& classes) {
  const auto entry = [&](const ImageRef& image, double score = 0) {
    return AuditedImage{image.name(), label_text(image.samples.labels(image.row.sample), classes),
                        "", score};
  };
  AuditResult result;
  for (const Suspect& suspect : findings.suspects)
    result.suspects.emplace_back(entry(suspect.image, suspect.score)).suggested =
        label_text(suspect.suggested, classes);
  for (const std::vector<ImageRef>& group : findings.likeness.near_copies)
    std::ranges::transform(group, std::back_inserter(result.near_copies.emplace_back()), entry);
  for (const auto& [image, distance] : findings.likeness.outliers)
    result.outliers.push_back(entry(image, distance));
  return result;
}

std::string table_of(const AuditResult& result) {
  std::string table(kAuditHeader);
  const auto add = [&](const AuditedImage& image, const std::string& rest) {
    table += fmt::format("{},{},{}\r\n", text_cell(image.path), text_cell(image.label), rest);
  };
  for (const AuditedImage& image : result.suspects)
    add(image, fmt::format("suspect,{},{:.4f},", text_cell(image.suggested), image.score));
  for (std::size_t group = 0; group < result.near_copies.size(); ++group) {
    for (const AuditedImage& image : result.near_copies[group])
      add(image, fmt::format("near-copy,,,{}", group + 1));
  }
  for (const AuditedImage& image : result.outliers)
    add(image, fmt::format("outlier,,{:.4f},", image.score));
  return table;
}

std::string page_of(const std::string& data, const AuditResult& result,
                    const std::vector<Gallery>& galleries) {
  PlainPage page("Audit of " + data);
  page.section("Findings");
  page.table({"Kind", "Found"},
             {{"Likely wrong labels", std::to_string(result.suspects.size())},
              {"Groups of near-copies", std::to_string(result.near_copies.size())},
              {"Outliers", std::to_string(result.outliers.size())}});
  page.paragraph(fmt::format(
      "{} images were examined, and nothing in the data was changed. {} lists the findings.",
      result.samples, result.table));
  for (const Gallery& gallery : galleries) page.gallery(gallery);
  return page.html();
}

}  // namespace

AuditResult audit_data(const AuditOptions& options, Observer& observer) {
  constexpr std::size_t kMostPictures = 240;
  const fs::path table_file = fs::path(options.out).replace_extension(".csv");
  if (table_file == options.out)
    reject(
        "--out is {}, but names the page; give an .html file, and the table is written beside it",
        options.out);
  check_output({options.out,
                OutputKind::audit_page,
                "--out",
                options.force,
                {options.data},
                options.model,
                options.reading});
  check_output({table_file,
                OutputKind::audit_table,
                "--out's table",
                options.force,
                {options.data},
                options.model,
                options.reading});

  Device device(options.compute, observer);
  TrainOptions training{.data = options.data,
                        .model = options.model,
                        .img_size = options.img_size,
                        .out = options.out,
                        .reading = options.reading};
  const RunInputs inputs = open_whole(training, device.context());
  Backbone backbone(training, inputs, observer);
  if (!backbone.has_linear_head())
    reject("the head of {} is not one linear layer; give another --model, or none",
           backbone.name());
  const ScratchFolder scratch(training);
  FrozenStage stage(backbone.model_at(0), training, scratch.path(), device);
  stage.extract(inputs.data.train, {});
  stage.extract_validation(inputs.data.validation);
  Extractor::Result test;
  if (inputs.data.test.size() > 0) test = stage.extractor->extract(inputs.data.test, {"features"});

  const std::vector<const FeatureTable*> parts{&stage.training.table, &stage.validation,
                                               &test.table};
  Findings findings{find_likeness(parts, stage.model.spec.preprocessing, device.context())};
  join_units(findings.likeness, stage.training.table);
  stage.solve(training, inputs, device);
  add_training_suspects(stage, findings);
  for (int part = 1; part < std::ssize(parts); ++part) {
    const FeatureTable& table = *parts[part];
    if (table.store)
      findings.add_suspects(stage.fitter->try_on(stage.solved, table, table.all()), table,
                            table.all(), part);
  }

  AuditResult result = result_of(findings, inputs.data.classes);
  for (const FeatureTable* part : parts) result.samples += std::ssize(part->rows);
  result.table = table_file.string();
  result.skipped = stage.skipped;
  result.skipped.insert(result.skipped.end(), test.skipped.begin(), test.skipped.end());
  write_file(link_target(table_file), table_of(result));
  const std::vector<std::string> names{
      "training", inputs.data.validates_on_test ? "test" : "validation", "test"};
  write_file(link_target(options.out), page_of(options.data, result,
                                               galleries_of(findings, stage.model.spec, names,
                                                            kMostPictures, device.context().pool)));
  return result;
}

}  // namespace flatout

#include "flatout/explain.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupted.h"
#include "data/ignored_files.h"
#include "data/output_path.h"
#include "data/sources/names.h"
#include "engine/heat_mapper.h"
#include "features/findings.h"
#include "image/codecs/png_writer.h"
#include "inspect/nearest_images.h"
#include "predict/inference_model.h"
#include "report/plain_page.h"

namespace flatout {
namespace {

constexpr int kSide = 192;

std::optional<int> class_named(const std::string& name, const std::vector<ClassLabel>& classes) {
  if (name.empty()) return std::nullopt;
  std::vector<std::string> names;
  for (const ClassLabel& label : classes) {
    if (label.id == name || label.name == name) return static_cast<int>(names.size());
    names.push_back(label.name);
  }
  reject("--class is \"{}\", which the model does not have; choose one of {}", name,
         list_some(names));
}

Explanation explanation_of(HeatMapper& mapper, const std::uint8_t* pixels, const ModelSpec& spec,
                           std::optional<int> asked) {
  HeatMapper::Result found = mapper.map(pixels, asked.value_or(0));
  if (!all_finite(found.logits))
    reject("the model gives NaN or infinity; train it again with a lower --lr");
  const std::vector<Guess> guesses =
      task_of(spec).decide(found.logits, spec, static_cast<int>(spec.classes.size())).top;
  const Guess& guess = asked ? *std::ranges::find(guesses, *asked, &Guess::index) : guesses[0];
  if (guess.index != asked.value_or(0)) found = mapper.map(pixels, guess.index);
  return {.guess = guess, .heat = std::move(found.heat)};
}

// A row of pictures for each gallery.
std::string sheet_of(const std::vector<Gallery>& rows) {
  constexpr int kGap = 4;
  const ImageSize tile{rows[0].figures[0].picture.height, rows[0].figures[0].picture.width};
  int columns = 0;
  for (const Gallery& row : rows) columns = std::max(columns, static_cast<int>(row.figures.size()));
  Buffer buffer;
  const Canvas sheet = make_canvas(buffer,
                                   {static_cast<int>(rows.size()) * (tile.height + kGap) + kGap,
                                    columns * (tile.width + kGap) + kGap},
                                   3);
  std::fill_n(sheet.data, sheet.byte_count(), 255);
  Rect place{kGap, kGap, tile.height, tile.width};
  for (const Gallery& row : rows) {
    for (const Figure& figure : row.figures) {
      if (!figure.picture.rgb.empty()) copy_pixels(figure.picture.view(), sheet.part(place));
      place.left += tile.width + kGap;
    }
    place = {place.top + tile.height + kGap, kGap, tile.height, tile.width};
  }
  return with_chunk(encode_png(sheet), kExplanationMark);
}

std::string page_of(const std::string& model, const std::vector<Gallery>& rows) {
  PlainPage page("Explanations of " + model);
  page.paragraph(
      "Each heat map glows where the image speaks for the class. Any further pictures are the "
      "training images that the model finds most similar.");
  for (const Gallery& row : rows) page.gallery(row);
  return page.html();
}

// Also fills in the explanation's nearest images.
Gallery gallery_of(Explanation& explanation, const Picture& picture,
                   const std::vector<NearImage>& nearest, const ModelSpec& spec, ThreadPool& pool) {
  const Guess& guess = explanation.guess;
  Gallery gallery{.title = explanation.path,
                  .note = fmt::format("{}, with a probability of {:.1f}%", guess.label.name,
                                      100 * guess.probability)};
  gallery.figures = {{picture, {}, "As the model sees it"},
                     {with_heat(picture, explanation.heat), {}, "Heat map"}};
  std::vector<ImageRef> images;
  std::ranges::transform(nearest, std::back_inserter(images), &NearImage::image);
  const std::vector<Picture> pictures =
      pictures_of(images, picture_view(spec.preprocessing, kSide), pool);
  for (std::size_t place = 0; place < images.size(); ++place) {
    const ImageRef& image = images[place];
    const SimilarImage& similar = explanation.nearest.emplace_back(
        SimilarImage{image.name(), label_text(image.samples.labels(image.row.sample), spec.classes),
                     nearest[place].similarity});
    gallery.figures.push_back(
        {pictures[place],
         {{"Label", similar.label}, {"Similarity", fmt::format("{:.2f}", similar.similarity)}},
         similar.path});
  }
  return gallery;
}

void check_request(const ExplainOptions& options, std::vector<std::string> inputs) {
  const InferenceOptions& inference = options.inference;
  if (!is_one_of(extension_of(options.out), {"html", "htm", "png"}))
    reject("--out is \"{}\"; give a file whose name ends in .html or .png", options.out);
  if (options.nearest < 0 || options.nearest > static_cast<int>(kNeighbours))
    reject("--nearest is {}; give 0 to {}", options.nearest, kNeighbours);
  inputs.insert(inputs.end(), {inference.classes, training_of(options).data});
  check_output({options.out, OutputKind::explanation, "--out", options.force, inputs,
                inference.model, inference.reading});
}

}  // namespace

Explanations explain(const ExplainOptions& options, const std::vector<std::string>& paths,
                     Observer& observer) {
  constexpr std::int64_t kMostImages = 500;
  check_request(options, paths);
  const InferenceOptions& inference = options.inference;
  Device device(inference.compute, observer);
  const Model model = open_for_inference(inference, observer);
  const ModelSpec& spec = model.spec;
  if (spec.takes_clips())
    reject("{} takes clips, and heat maps are for single images", inference.model);
  const std::optional<int> asked = class_named(options.class_name, spec.classes);
  Samples samples = open_unlabelled_data({paths.begin(), paths.end()}, device.context(),
                                         reading_for(inference.reading, spec));
  if (samples.size() > kMostImages)
    reject("there are {} images, and one page takes {}; give fewer", samples.size(), kMostImages);
  samples.keep_content_keys();

  Explanations result;
  Rows readable;
  {
    HeatMapper mapper(model, device);
    Loader loader(samples, {spec.preprocessing, 1, inference.loading}, device.context());
    loader.start_epoch(0);
    while (const Batch* batch = loader.next()) {
      if (observer.stop_requested()) throw Interrupted();
      observer.progress(
          {.activity = "explaining", .done = batch->samples[0], .total = samples.size()});
      result.explanations.emplace_back(explanation_of(mapper, batch->pixels, spec, asked)).path =
          samples.name(batch->samples[0]);
      readable.push_back(static_cast<std::uint32_t>(batch->samples[0]));
    }
    result.skipped = loader.skipped();
  }

  samples = samples.subset(std::move(readable));
  ThreadPool& pool = device.context().pool;
  const std::vector<Picture> pictures =
      load_pictures(samples, picture_view(spec.preprocessing, kSide), pool);
  const std::vector<std::vector<NearImage>> nearest =
      nearest_training_images(options, model, samples, device);
  std::vector<Gallery> rows;
  for (Explanation& explanation : result.explanations) {
    const std::size_t place = rows.size();
    rows.emplace_back(gallery_of(explanation, pictures[place], nearest[place], spec, pool)).id =
        fmt::format("image-{}", place + 1);
  }
  write_file(link_target(options.out),
             extension_of(options.out) == "png" ? sheet_of(rows) : page_of(inference.model, rows));
  return result;
}

}  // namespace flatout

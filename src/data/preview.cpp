#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/files.h"
#include "data/class_table.h"
#include "data/loader.h"
#include "data/output_path.h"
#include "data/presets.h"
#include "data/tools.h"
#include "image/codecs/png_writer.h"

namespace flatout::inline data {
namespace {

constexpr int kMostTiles = 1024;
constexpr std::int64_t kMostTilePixels = 100'000'000;
constexpr int kSmallestShownSide = 96;
constexpr int kGap = 4;

Preprocessing preprocessing_for(const PreviewOptions& options, const ImageSurvey& survey) {
  Preprocessing preprocessing{.channels = survey.grey ? 1 : 3,
                              .pixels = survey.rule,
                              .frames = frames_to_take(options.reading, survey)};
  ImageSize size{preprocessing.height, preprocessing.width};
  if (is_tiny(survey)) {
    size = {survey.median_height, survey.median_width};
    preprocessing.fit = Fit::squash;
  }
  if (!options.img_size.empty()) size = parse_image_size(options.img_size);
  if (!options.fit.empty()) preprocessing.fit = parse_fit(options.fit);
  preprocessing.height = size.height;
  preprocessing.width = size.width;
  return preprocessing;
}

// Repeats pixels, so that what the network gets is not smoothed.
void enlarge(const ImageView& from, int zoom, const Canvas& to) {
  for (int y = 0; y < to.height; ++y) {
    for (int x = 0; x < to.width; ++x) {
      std::memcpy(to.at(y, x), from.at(y / zoom, x / zoom), to.channels);
    }
  }
}

std::string contact_sheet(const Batch& batch, const Preprocessing& input, int columns) {
  const int zoom =
      static_cast<int>(divide_up(kSmallestShownSide, std::max(input.height, input.width)));
  const ImageSize tile{input.height * zoom, input.width * zoom};
  const int tiles = batch.size * input.frames;
  const int rows = static_cast<int>(divide_up(tiles, columns));
  Buffer buffer;
  const Canvas sheet = make_canvas(
      buffer, {rows * (tile.height + kGap) + kGap, columns * (tile.width + kGap) + kGap},
      input.channels);
  std::memset(sheet.data, 255, sheet.byte_count());
  ImageView image{batch.pixels, input.height, input.width, input.channels};
  for (int index = 0; index < tiles; ++index, image.data += image.byte_count()) {
    enlarge(image, zoom,
            sheet.part({kGap + index / columns * (tile.height + kGap),
                        kGap + index % columns * (tile.width + kGap), tile.height, tile.width}));
  }
  return with_chunk(encode_png(sheet), kPreviewMark);
}

}  // namespace

PreviewResult preview_data(const PreviewOptions& options, Context context) {
  if (options.count < 1 || options.count > kMostTiles) {
    reject("--count {} is out of range; give a value from 1 to {}", options.count, kMostTiles);
  }
  check_output({options.out,
                OutputKind::preview,
                "--out",
                options.force,
                {options.data},
                "",
                options.reading});
  Opening opening{.context = context, .reading = options.reading};
  const TrainingData data = label_dataset(open_dataset(options.data, opening));
  const ImageSurvey survey = survey_images(data.train, context, rule_request(options.reading));
  LoaderOptions loading{.preprocessing = preprocessing_for(options, survey),
                        .batch_size = options.count,
                        .data = {.cache = "off"},
                        .augment = options.augmentation,
                        .seed = static_cast<std::uint64_t>(options.seed)};
  const Preprocessing& input = loading.preprocessing;
  loading.batch_size = static_cast<int>(divide_up(options.count, input.frames));
  if (std::int64_t{loading.batch_size} * input.frames * input.height * input.width >
      kMostTilePixels) {
    reject("the sheet would have over 100 megapixels; lower --count or --img-size");
  }
  resolve_loading(loading.data, *loading.augment, data.train, survey, input, context);
  Loader loader(data.train, loading, context);
  loader.start_epoch(0);
  const Batch* first = loader.next();
  if (first == nullptr) reject("no image was readable; `flatout data check` lists the reasons");
  const Batch& batch = *first;
  // A clip has a row to itself.
  PreviewResult result{.columns = input.frames > 1
                                      ? input.frames
                                      : static_cast<int>(std::ceil(std::sqrt(batch.size))),
                       .skipped = loader.skipped()};
  for (const std::int64_t sample : std::span(batch.samples, batch.size)) {
    result.tiles.insert(result.tiles.end(), input.frames,
                        {data.train.name(sample), label_names(data.train, sample, data.classes)});
  }
  write_file(link_target(options.out), contact_sheet(batch, input, result.columns));
  return result;
}

}  // namespace flatout::inline data

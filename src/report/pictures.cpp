#include "report/pictures.h"

#include <nettle/base64.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "data/loader.h"
#include "image/codecs/png_writer.h"

namespace flatout::inline report {
namespace {

// Between the middles of the cells. `down` and `across` run from 0 to 1.
float heat_at(const HeatMap& heat, float down, float across) {
  const auto place = [](float share, int cells) {
    return std::clamp(share * static_cast<float>(cells) - 0.5F, 0.0F,
                      static_cast<float>(cells - 1));
  };
  const float y = place(down, heat.height);
  const float x = place(across, heat.width);
  const auto along_row = [&](float row) {
    const float* cells = &heat.values[static_cast<std::size_t>(row) * heat.width];
    return std::lerp(cells[static_cast<int>(x)], cells[static_cast<int>(std::ceil(x))],
                     x - std::floor(x));
  };
  return std::lerp(along_row(y), along_row(std::ceil(y)), y - std::floor(y));
}

}  // namespace

Preprocessing picture_view(Preprocessing input, int side) {
  const int longer = std::max(input.height, input.width);
  input.height = std::max(1, input.height * side / longer);
  input.width = std::max(1, input.width * side / longer);
  input.channels = 3;
  input.frames = 1;
  return input;
}

Preprocessing thumbnail_view(const Preprocessing& input) {
  constexpr int kLargestSide = 112;
  return picture_view(input, std::min(kLargestSide, std::max(input.height, input.width)));
}

std::vector<Picture> load_pictures(const Samples& samples, const Preprocessing& view,
                                   ThreadPool& pool) {
  constexpr int kBatch = 8;
  std::vector<Picture> pictures(samples.size(), {view.height, view.width});
  if (pictures.empty()) return pictures;
  Observer quiet;
  Loader loader(samples, {view, kBatch, {.cache = "off", .decode = "fast", .max_skipped = 1}},
                {pool, quiet});
  const std::int64_t bytes = view.sample_shape().bytes();
  loader.start_epoch(0);
  while (const Batch* batch = loader.next()) {
    for (int row = 0; row < batch->size; ++row)
      pictures[batch->samples[row]].rgb.assign(batch->pixels + row * bytes,
                                               batch->pixels + (row + 1) * bytes);
  }
  return pictures;
}

Picture with_heat(Picture picture, const HeatMap& heat) {
  if (picture.rgb.empty()) return picture;
  const auto share = [](int place, int all) {
    return (static_cast<float>(place) + 0.5F) / static_cast<float>(all);
  };
  std::uint8_t* pixel = picture.rgb.data();
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x, pixel += 3) {
      const float level = heat_at(heat, share(y, picture.height), share(x, picture.width));
      const std::array<float, 3> glow{255, 40 + 200 * level * level, 0};
      const float grey = 0.7F * static_cast<float>(luma(pixel));
      for (int c = 0; c < 3; ++c)
        pixel[c] = static_cast<std::uint8_t>(std::lerp(grey, glow[c], 0.8F * level));
    }
  }
  return picture;
}

std::string picture_url(const Picture& picture) {
  return picture.rgb.empty() ? "" : "data:image/png;base64," + base64(encode_png(picture.view()));
}

std::string base64(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(text.data(), bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  return text;
}

}  // namespace flatout::inline report

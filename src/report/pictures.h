#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/samples.h"
#include "flatout/explain.h"
#include "image/image.h"
#include "image/preprocessing.h"

namespace flatout::inline report {

struct Picture {
  int height = 0;
  int width = 0;
  std::vector<std::uint8_t> rgb;  // empty if the image cannot be read

  ImageView view() const { return {rgb.data(), height, width, 3}; }
};

// The view that a network with this input has, in colour and with that longer side.
Preprocessing picture_view(Preprocessing input, int side);
// The same for a gallery. Tiny images keep their size.
Preprocessing thumbnail_view(const Preprocessing& input);
// One for each of the samples; of a clip, its middle frame. It says nothing of bad files.
std::vector<Picture> load_pictures(const Samples& samples, const Preprocessing& view,
                                   ThreadPool& pool);

// The picture in grey, glowing where the map is high.
Picture with_heat(Picture picture, const HeatMap& heat);

// A data URL, or nothing for an empty picture.
std::string picture_url(const Picture& picture);
std::string base64(std::string_view bytes);

// All their texts are arbitrary bytes.
struct Figure {
  Picture picture;
  std::vector<std::pair<std::string, std::string>> lines;  // names and values
  std::string path;
};

struct Gallery {
  std::string id;
  std::string title;
  std::string note;
  std::vector<Figure> figures;
};

}  // namespace flatout::inline report

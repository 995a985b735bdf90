// Gives the Python tests the pixels that the input pipeline makes.
//
//   loader_probe decode OUT FILE... [--legacy] [--bands=B] [--pixel-range=R] [--alpha=A]
//     Writes OUT/<n>.raw for the nth file, and prints "height width channels" or "refused REASON".
//   loader_probe change OUT FILE OPERATION AMOUNT
//     Writes the pixels after one operation of augmentation.
//   loader_probe evaluate OUT DATA HxW CHANNELS bilinear|bicubic CROP_FRACTION|squash exact|fast
//     Writes the network's inputs to the file OUT, and prints each sample's name.

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/loader.h"
#include "image/augment/colour.h"
#include "image/augment/warp.h"
#include "image/byte_order.h"
#include "image/decoder.h"

namespace flatout {
namespace {

using Words = std::vector<std::string>;

PixelRule rule_in(const Words& words) {
  const auto value = [&](const std::string& flag) {
    const auto word =
        std::ranges::find_if(words, [&](const std::string& one) { return one.starts_with(flag); });
    return word == words.end() ? "" : word->substr(flag.size());
  };
  return overridden({.legacy = std::ranges::count(words, "--legacy") > 0},
                    {value("--bands="), value("--pixel-range="), value("--alpha=")});
}

void decode(const Words& words) {
  Decoder decoder(rule_in(words));
  Buffer buffer;
  for (std::size_t index = 2; index < words.size() && !words[index].starts_with("--"); ++index) {
    try {
      const MappedFile file(words[index]);
      decoder.open(file.bytes());
      const ImageView image = decoder.whole();
      copy_pixels(image, make_canvas(buffer, image.size(), image.channels));
      write_file(fmt::format("{}/{}.raw", words[1], index - 2), as_text(buffer.bytes()));
      fmt::print("{} {} {}\n", image.height, image.width, image.channels);
    } catch (const BadImage& fault) {
      fmt::print("refused {}\n", fault.what());
    }
  }
}

void change(const Words& words) {
  const MappedFile file(words.at(2));
  Decoder decoder;
  decoder.open(file.bytes());
  const ImageView decoded = decoder.whole();
  Buffer pixels;
  Buffer scratch;
  const Canvas image = make_canvas(pixels, decoded.size(), decoded.channels);
  copy_pixels(decoded, image);
  const double amount = std::stod(words.at(4));
  const std::map<std::string, std::function<void()>> operations{
      {"brightness", [&] { scale_brightness(image, amount); }},
      {"contrast", [&] { scale_contrast(image, amount); }},
      {"saturation", [&] { scale_saturation(image, amount); }},
      {"sharpness", [&] { scale_sharpness(image, amount, scratch); }},
      {"posterize", [&] { posterize(image, static_cast<int>(amount)); }},
      {"solarize", [&] { solarize(image, amount); }},
      {"autocontrast", [&] { autocontrast(image); }},
      {"equalize", [&] { equalize(image); }},
      {"rotate", [&] { rotate(image, amount, scratch); }},
      {"shear", [&] { shear(image, 0, amount, scratch); }}};
  operations.at(words[3])();
  write_file(words[1], as_text(pixels.bytes()));
}

void evaluate(const Words& words) {
  const ImageSize size = parse_image_size(words.at(3));
  const bool squash = words.at(6) == "squash";
  const Preprocessing preprocessing{
      .height = size.height,
      .width = size.width,
      .channels = std::stoi(words[4]),
      .interpolation = words[5] == "bicubic" ? Interpolation::bicubic : Interpolation::bilinear,
      .fit = squash ? Fit::squash : Fit::center_crop,
      .crop_fraction = squash ? 1 : std::stod(words[6])};
  ThreadPool pool(2);
  Observer quiet;
  const Samples samples = open_unlabelled_data({words[2]}, {pool, quiet});
  Loader loader(samples, {preprocessing, 1, {.decode = words.at(7), .strict = true}},
                {pool, quiet});
  AtomicFile out(words[1]);
  loader.start_epoch(0);
  while (const Batch* batch = loader.next()) {
    out.write(batch->pixels, size.area() * preprocessing.channels);
    fmt::print("{}\n", samples.name(batch->samples[0]));
  }
  out.commit();
}

}  // namespace
}  // namespace flatout

int main(int count, char** arguments) {
  try {
    using namespace flatout;
    const Words words(arguments + 1, arguments + count);
    const std::map<std::string, void (*)(const Words&)> modes{
        {"decode", decode}, {"change", change}, {"evaluate", evaluate}};
    modes.at(words.at(0))(words);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}

#include "image/decoder.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

// It needs <cstdio>.
#include <jpeglib.h>

#include "image/byte_order.h"
#include "image/codecs/png_writer.h"
#include "image/resizer.h"
#include "image/support.h"
#include "support/errors.h"

namespace flatout::testing {
namespace {

using namespace std::string_literals;

struct JpegKind {
  int channels = 3;
  int across = 1;  // the sampling factors of luma
  int down = 1;
  int quality = 90;
  unsigned restart_interval = 0;
  bool own_tables = false;
  bool progressive = false;
  bool arithmetic = false;
};

const std::vector<JpegKind> kKinds{{},
                                   {.channels = 1},
                                   {.channels = 1, .across = 2, .down = 2},
                                   {.across = 2, .down = 2, .quality = 100},
                                   {.across = 2, .quality = 20, .own_tables = true},
                                   {.down = 2, .restart_interval = 3},
                                   {.across = 4, .restart_interval = 1},
                                   {.across = 4, .down = 2},
                                   {.across = 2, .down = 4},
                                   {.across = 3, .down = 2},
                                   {.down = 4},
                                   {.across = 2, .down = 2, .progressive = true},
                                   {.arithmetic = true}};

std::string encode_jpeg(const Canvas& image, const JpegKind& kind, char orientation = 1) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = image.height;
  info.image_width = image.width;
  info.input_components = image.channels;
  info.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, kind.quality, TRUE);
  info.comp_info[0].h_samp_factor = kind.across;
  info.comp_info[0].v_samp_factor = kind.down;
  info.restart_interval = kind.restart_interval;
  info.optimize_coding = kind.own_tables;
  info.arith_code = kind.arithmetic;
  if (kind.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  const std::string exif =
      "Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0"s + orientation + "\0\0\0"s;
  jpeg_write_marker(&info, JPEG_APP0 + 1, as_bytes(exif).data(), exif.size());
  for (int y = 0; y < image.height; ++y) {
    JSAMPROW row = image.row(y);
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

// The library alone, with its own entropy decoder and no cropping.
ImageView decode_plainly(const std::string& file, int reduction, Buffer& buffer) {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, as_bytes(file).data(), file.size());
  jpeg_read_header(&info, TRUE);
  info.scale_num = 1;
  info.scale_denom = reduction;
  jpeg_start_decompress(&info);
  const Canvas image = make_canvas(
      buffer, {static_cast<int>(info.output_height), static_cast<int>(info.output_width)},
      info.output_components);
  for (int y = 0; y < image.height; ++y) {
    JSAMPROW row = image.row(y);
    jpeg_read_scanlines(&info, &row, 1);
  }
  jpeg_destroy_decompress(&info);
  return image;
}

std::string fault_of(const std::string& file) {
  return error_of<BadImage>([&] {
    Decoder decoder;
    decoder.open(as_bytes(file));
    decoder.part({0, 0, 1, 1}, {1, 1});
  });
}

TEST(Jpeg, EveryPartAtEveryReductionEqualsTheLibrarysWholeImage) {
  Random random("parts", {});
  JpegReader reader;
  Buffer whole_buffer;
  Buffer part_buffer;
  for (const JpegKind& kind : kKinds) {
    const std::string file = encode_jpeg(TestImage({131, 205}, kind.channels, 200).canvas, kind);
    for (const int reduction : {1, 2, 4, 8}) {
      const ImageView whole = decode_plainly(file, reduction, whole_buffer);
      for (int trial = 0; trial < 12; ++trial) {
        Rect part{0, 0, whole.height, whole.width};
        if (trial > 0) {
          part.top = static_cast<int>(random.below(whole.height));
          part.left = static_cast<int>(random.below(whole.width));
          part.height = 1 + static_cast<int>(random.below(whole.height - part.top));
          part.width = 1 + static_cast<int>(random.below(whole.width - part.left));
        }
        reader.open(as_bytes(file));
        EXPECT_EQ(largest_difference(reader.read(part, reduction, part_buffer), whole.part(part)),
                  0)
            << "kind " << &kind - kKinds.data() << ", 1/" << reduction << ", " << part.height << 'x'
            << part.width << " at " << part.top << ',' << part.left;
      }
    }
  }
}

TEST(Jpeg, SparseCoefficientsChangeNoPixel) {
  const ImageMemoryLimit limit(100'000, 1);
  JpegReader reader;
  Buffer whole_buffer;
  Buffer part_buffer;
  for (JpegKind kind : kKinds) {
    kind.progressive = true;
    const std::string file = encode_jpeg(TestImage({131, 205}, kind.channels, 100).canvas, kind);
    for (const int reduction : {1, 4}) {
      const ImageView whole = decode_plainly(file, reduction, whole_buffer);
      const Rect part{9, 5, whole.height - 9, whole.width - 11};
      reader.open(as_bytes(file));
      EXPECT_EQ(largest_difference(reader.read(part, reduction, part_buffer), whole.part(part)), 0);
    }
  }
}

TEST(Jpeg, ACutIsNoticedEvenFromTheFirstPixel) {
  for (const JpegKind& kind : kKinds) {
    const std::string file = encode_jpeg(TestImage({96, 64}, kind.channels, 60).canvas, kind);
    EXPECT_EQ(fault_of(file.substr(0, file.size() * 3 / 4)), "the file is cut off");
    EXPECT_EQ(fault_of(file.substr(0, 100)), "the file is cut off");
    if (kind.progressive) {
      EXPECT_EQ(fault_of(file.substr(0, file.rfind("\xff\xda"))), "the file is cut off");
    }
  }
}

TEST(Jpeg, AMissingEndMarkerOrTrailingBytesChangeNothing) {
  Decoder decoder;
  Buffer buffer;
  for (const JpegKind& kind : kKinds) {
    const std::string file = encode_jpeg(TestImage({40, 56}, kind.channels, 60).canvas, kind);
    for (const std::string& odd : {file.substr(0, file.size() - 2), file + "more\xff"}) {
      decoder.open(as_bytes(odd));
      EXPECT_EQ(largest_difference(decoder.whole(), decode_plainly(file, 1, buffer)), 0);
    }
  }
}

TEST(Jpeg, AHoleInTheScanIsAFault) {
  std::string file = encode_jpeg(TestImage({96, 64}, 3, 60).canvas, {});
  file.erase(file.size() / 2, file.size() / 4);
  Decoder decoder;
  decoder.open(as_bytes(file));
  EXPECT_TRUE(error_of<BadImage>([&] { decoder.whole(); }).starts_with("damaged JPEG"));
}

TEST(Jpeg, TheFastPathFramesEveryOrientationAsTheExactOneDoes) {
  const TestImage photo({403, 611}, 3);
  const TestImage exact({24, 32}, 3);
  const TestImage fast({24, 32}, 3);
  Decoder decoder;
  Resizer resizer;
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string file = encode_jpeg(photo.canvas, {.across = 2, .down = 2}, orientation);
    for (const int side : {40, 70, 150, 300}) {
      Framing framing = stretch_framing({37, 91, side, side}, fast.canvas.size());
      framing.mirror = orientation % 2 == 0;
      decoder.open(as_bytes(file));
      EXPECT_EQ(decoder.size().height, orientation < 5 ? 403 : 611);
      resizer.exact(decoder, framing, Interpolation::bilinear, exact.canvas);
      decoder.open(as_bytes(file));
      resizer.fast(decoder, framing, Interpolation::bilinear, fast.canvas);
      // The waves rise by up to 4 levels a pixel, so this allows an error of about one pixel in
      // the place of the crop's edge, which reduced decoding blurs.
      EXPECT_LE(largest_difference(fast.canvas, exact.canvas), 6) << +orientation << ' ' << side;
    }
  }
}

TEST(Decoder, RefusesFromTheHeaderAndByName) {
  std::string jpeg = encode_jpeg(TestImage({8, 8}, 3).canvas, {});
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
  EXPECT_TRUE(fault_of(jpeg).starts_with("60000x60000 pixels are over the limit"));
  const std::string png = encode_png(TestImage({30, 30}, 3, 60).canvas);
  EXPECT_EQ(fault_of(png.substr(0, png.size() / 2)), "the file is cut off");
  EXPECT_EQ(fault_of(""), "the file is empty");
  EXPECT_TRUE(fault_of(std::string(128, 0) + "DICM").starts_with("DICOM is not supported"));
  EXPECT_TRUE(fault_of("<html>404</html>").starts_with("the content is not JPEG"));
}

}  // namespace
}  // namespace flatout::testing

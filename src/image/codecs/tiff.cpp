#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>

#include "image/codecs/codecs.h"

namespace flatout {
namespace {

// The library allocates a strip or a tile whole, and trusts the header for its size.
constexpr std::uint64_t kMostBlockBytes = 2'000'000'000;

struct Stream {
  Bytes file;
  toff_t position = 0;
};

tmsize_t read_bytes(thandle_t handle, void* out, tmsize_t wanted) {
  Stream& stream = *static_cast<Stream*>(handle);
  const Bytes rest = stream.file.subspan(std::min<toff_t>(stream.position, stream.file.size()));
  const std::size_t count = std::min<std::size_t>(wanted, rest.size());
  std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(out));
  stream.position += count;
  return static_cast<tmsize_t>(count);
}

toff_t stream_size(thandle_t handle) { return static_cast<Stream*>(handle)->file.size(); }

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  Stream& stream = *static_cast<Stream*>(handle);
  if (whence == SEEK_CUR) offset += stream.position;
  if (whence == SEEK_END) offset += stream.file.size();
  return stream.position = offset;
}

// Makes the library copy the colours as they are stored instead of multiplying them by alpha.
void ignore_alpha(TIFF* tiff) {
  std::uint16_t count = 0;
  std::uint16_t* kinds = nullptr;
  if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) != 0 && count > 0) {
    kinds[0] = EXTRASAMPLE_ASSOCALPHA;
  }
}

}  // namespace

StoredImage decode_tiff(Bytes file, Buffer& buffer) {
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  Stream stream{file};
  const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(
      TIFFClientOpen(
          "", "rm", &stream, read_bytes, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; },
          seek, [](thandle_t) { return 0; }, stream_size, nullptr, nullptr),
      TIFFClose);
  if (!tiff) throw BadImage("damaged or cut-off TIFF: its directory cannot be read");
  std::uint16_t sample_format = SAMPLEFORMAT_UINT;
  TIFFGetField(tiff.get(), TIFFTAG_SAMPLEFORMAT, &sample_format);
  if (sample_format != SAMPLEFORMAT_UINT && sample_format != SAMPLEFORMAT_VOID) {
    throw BadImage("TIFF of signed or floating-point samples is not supported");
  }
  ignore_alpha(tiff.get());

  TIFFRGBAImage reader{};
  std::array<char, 1024> message{};
  if (TIFFRGBAImageBegin(&reader, tiff.get(), 1, message.data()) == 0) {
    throw BadImage(std::string("this kind of TIFF is not supported: ") + message.data());
  }
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> ending(&reader, TIFFRGBAImageEnd);
  const ImageSize size = checked_size(reader.height, reader.width);
  if ((TIFFIsTiled(tiff.get()) != 0 ? TIFFTileSize64 : TIFFStripSize64)(tiff.get()) >
      kMostBlockBytes) {
    throw BadImage("TIFF with strips or tiles of more than 2 GB");
  }
  // The library can mirror but not transpose, so it is told to do neither.
  const Orientation orientation = Orientation::from_tag(reader.orientation);
  reader.orientation = reader.req_orientation = ORIENTATION_TOPLEFT;
  auto* packed = reinterpret_cast<std::uint32_t*>(buffer.reset(size.area() * 4));
  if (TIFFRGBAImageGet(&reader, packed, reader.width, reader.height) == 0) {
    throw BadImage("damaged or cut-off TIFF: its pixels cannot be decoded");
  }
  const int channels = reader.photometric <= PHOTOMETRIC_MINISBLACK ? 1 : 3;
  std::uint8_t* out = buffer.data();
  for (std::int64_t index = 0; index < size.area(); ++index) {
    const std::uint32_t pixel = packed[index];
    for (int channel = 0; channel < channels; ++channel) {
      *out++ = static_cast<std::uint8_t>(pixel >> (8 * channel));
    }
  }
  return {{buffer.data(), size.height, size.width, channels}, orientation};
}

}  // namespace flatout

#include <libheif/heif.h>

#include <memory>

#include "image/codecs/heif_module.h"

namespace flatout::inline image {
namespace {

template <class Thing, class Release>
auto owned(Thing* thing, Release release) {
  return std::unique_ptr<Thing, Release>(thing, release);
}

bool failed(const heif_error& error, std::string& fault) {
  if (error.code == heif_error_Ok) return false;
  const bool lacks_codec = error.subcode == heif_suberror_Unsupported_codec ||
                           error.code == heif_error_Plugin_loading_error;
  fault = lacks_codec ? "libheif has no decoder for it; install its plug-ins for libde265 and dav1d"
                      : std::string("damaged or cut-off HEIC or AVIF: ") + error.message;
  fault = fault.substr(0, fault.find('\n'));
  return true;
}

}  // namespace

extern "C" DecodeHeif flatout_heif;

void flatout_heif(Bytes file, const std::function<void(const HeifShape&)>& admit,
                  const std::function<void(const ImageView&)>& take, std::string& fault) {
  // This loads the codecs, where they are plug-ins.
  [[maybe_unused]] static const heif_error kStarted = heif_init(nullptr);
  const auto context = owned(heif_context_alloc(), heif_context_free);
  // The loader's threads are busy with other images.
  heif_context_set_max_decoding_threads(context.get(), 0);
  heif_image_handle* primary = nullptr;
  if (failed(heif_context_read_from_memory_without_copy(context.get(), file.data(), file.size(),
                                                        nullptr),
             fault) ||
      failed(heif_context_get_primary_image_handle(context.get(), &primary), fault)) {
    return;
  }
  const auto handle = owned(primary, heif_image_handle_release);
  const HeifShape shape{heif_image_handle_get_height(primary), heif_image_handle_get_width(primary),
                        heif_image_handle_has_alpha_channel(primary) != 0,
                        heif_image_handle_is_premultiplied_alpha(primary) != 0,
                        heif_image_handle_get_luma_bits_per_pixel(primary) > 8};
  admit(shape);

  // The library turns, mirrors and crops as the file says; its EXIF block only repeats that.
  const auto options = owned(heif_decoding_options_alloc(), heif_decoding_options_free);
  options->convert_hdr_to_8bit = 1;
  heif_image* decoded = nullptr;
  const heif_error status = heif_decode_image(
      primary, &decoded, heif_colorspace_RGB,
      shape.has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB, options.get());
  const auto image = owned(decoded, heif_image_release);
  if (failed(status, fault)) return;
  int stride = 0;
  const std::uint8_t* pixels =
      heif_image_get_plane_readonly(decoded, heif_channel_interleaved, &stride);
  take({pixels, heif_image_get_height(decoded, heif_channel_interleaved),
        heif_image_get_width(decoded, heif_channel_interleaved), shape.has_alpha ? 4 : 3, stride});
}

}  // namespace flatout::inline image

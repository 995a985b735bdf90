#include "image/codecs/jpeg.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

// These need <cstdio>, and this order.
#include <jpeglib.h>
//
#include <jerror.h>
// Not every build of the library installs the header that lets us replace its Huffman decoder.
#if __has_include(<jpegint.h>)
#include <jpegint.h>
#define FLATOUT_OWN_HUFFMAN
#endif

#include "image/byte_order.h"
#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_coefficients.h"
#include "image/codecs/jpeg_huffman.h"

namespace flatout::inline image {
namespace {

// A small file of many progressive scans can take minutes to decode.
constexpr int kMostScans = 500;

// Exceptions pass through the C libraries, which have unwind tables on every supported platform
// and keep their allocations in the object that we destroy.
[[noreturn]] void throw_error(j_common_ptr info) {
  if (info->err->msg_code == JERR_BAD_PRECISION) {
    throw BadImage(std::to_string(info->err->msg_parm.i[0]) + "-bit JPEG is not supported");
  }
  if (info->err->msg_code == JERR_EMPTY_IMAGE) {
    throw BadImage("JPEG whose height comes in a DNL marker is not supported");
  }
  std::array<char, JMSG_LENGTH_MAX> message{};
  info->err->format_message(info, message.data());
  throw BadImage(std::string("damaged JPEG: ") + message.data());
}

void limit_scans(j_common_ptr info) {
  if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > kMostScans) {
    throw BadImage("JPEG with more than " + std::to_string(kMostScans) + " scans");
  }
}

Bytes marker_starting(const jpeg_decompress_struct& info, std::string_view start) {
  for (auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const Bytes content(marker->data, marker->data_length);
    if (has_text_at(content, 0, start)) return content;
  }
  return {};
}

// JPEG stores inks inverted. No colour profile is applied.
void cmyk_to_rgb(const Canvas& image) {
  for (int y = 0; y < image.height; ++y) {
    std::uint8_t* out = image.row(y);
    for (int x = 0; x < image.width; ++x) {
      const std::uint8_t* in = image.at(y, x);
      const int black = in[3];
      for (int ink = 0; ink < 3; ++ink) {
        *out++ = static_cast<std::uint8_t>((in[ink] * black + 127) / 255);
      }
    }
  }
}

}  // namespace

struct JpegReader::State {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr monitor{.progress_monitor = limit_scans};
  HuffmanDecoder huffman;
  SparseCoefficients coefficients;
  Orientation orientation;
  std::int64_t file_bytes = 0;
  std::int64_t kept_blocks = 0;  // 0 if the file has one scan, and so is decoded as it is read
  bool ends_with_marker = false;
  bool ran_out = false;

  static State& of(j_common_ptr common) { return *static_cast<State*>(common->client_data); }

  [[noreturn]] static void on_error(j_common_ptr common) {
    if (of(common).ran_out) refuse_cut_off();
    throw_error(common);
  }

  // The library paints over missing data and only warns, so the warnings that mean lost pixels
  // become errors. Running out of bytes is harmless when only the end marker is missing.
  static void on_message(j_common_ptr common, int level) {
    if (level >= 0) return;
    State& state = of(common);
    const int code = common->err->msg_code;
    if (code == JWRN_JPEG_EOF) {
      state.ran_out = true;
      // Arithmetic decoding gives no other sign.
      if (state.info.arith_code && state.info.input_iMCU_row + 1 < state.info.total_iMCU_rows) {
        refuse_cut_off();
      }
    } else if (code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC || code == JWRN_HUFF_BAD_CODE ||
               code == JWRN_ARITH_BAD_CODE) {
      on_error(common);
    }
  }

  static boolean decode_unit(j_decompress_ptr decompressor, JBLOCKROW* blocks) {
    static_cast<State*>(decompressor->client_data)->huffman.decode_unit(blocks);
    return TRUE;
  }

  bool keeps_sparse_blocks() const {
    return kept_blocks * static_cast<std::int64_t>(sizeof(JBLOCK)) > large_images_bytes();
  }

  void use_sparse_blocks() {
    // Smoothing, which the library applies only when scans are missing, reads rows beyond those
    // that it has asked for.
    info.do_block_smoothing = FALSE;
    info.mem->request_virt_barray = [](j_common_ptr common, int /*pool*/, boolean /*zeroed*/,
                                       JDIMENSION across, JDIMENSION down, JDIMENSION /*window*/) {
      return of(common).coefficients.add_array(across, down);
    };
    info.mem->access_virt_barray = [](j_common_ptr /*common*/, jvirt_barray_ptr array,
                                      JDIMENSION first, JDIMENSION rows, boolean writable) {
      return SparseCoefficients::access(array, first, rows, writable != 0);
    };
  }

  // libjpeg-turbo before 3.0 gets the width of cropped chroma wrong if it is both scaled and
  // interpolated, which takes a sampling factor above 2.
  bool can_crop_columns() const {
    return info.scale_denom == 1 || std::max(info.max_h_samp_factor, info.max_v_samp_factor) <= 2;
  }

  // A file of several scans can end cleanly between two of them.
  bool has_every_scan() const {
    for (int component = 0; component < info.num_components; ++component) {
      if (info.comp_info[component].quant_table == nullptr) return false;
      if (!info.progressive_mode) continue;
      const int* missing_bits = info.coef_bits[component];
      if (std::count(missing_bits, missing_bits + DCTSIZE2, 0) != DCTSIZE2) return false;
    }
    return true;
  }

  void read_rows(const Canvas& rows) {
    std::array<JSAMPROW, 16> pointers{};
    for (int y = 0; y < rows.height;) {
      const int count = std::min<int>(pointers.size(), rows.height - y);
      for (int index = 0; index < count; ++index) pointers[index] = rows.row(y + index);
      y += static_cast<int>(jpeg_read_scanlines(&info, pointers.data(), count));
    }
  }
};

JpegReader::JpegReader() : state_(std::make_unique<State>()) {}

JpegReader::~JpegReader() { jpeg_destroy_decompress(&state_->info); }

void JpegReader::open(Bytes file) {
  State& state = *state_;
  jpeg_decompress_struct& info = state.info;
  // A reused object would lend the last file's tables to one that lacks its own.
  jpeg_destroy_decompress(&info);
  state.coefficients.clear();
  info.err = jpeg_std_error(&state.errors);
  state.errors.error_exit = State::on_error;
  state.errors.emit_message = State::on_message;
  info.client_data = &state;
  jpeg_create_decompress(&info);
  info.progress = &state.monitor;
  state.ran_out = false;
  state.ends_with_marker = as_text(file).ends_with("\xff\xd9");
  jpeg_mem_src(&info, file.data(), file.size());
  jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&info, TRUE);
  checked_size(info.image_height, info.image_width);
  state.orientation = Orientation::from_metadata(
      marker_starting(info, "Exif"), marker_starting(info, "http://ns.adobe.com/xap/1.0/"));
  state.file_bytes = std::ssize(file);
  state.kept_blocks = 0;
  for (int index = 0; jpeg_has_multiple_scans(&info) && index < info.num_components; ++index) {
    const jpeg_component_info& component = info.comp_info[index];
    state.kept_blocks += std::int64_t{component.width_in_blocks} * component.height_in_blocks;
  }
}

void JpegReader::release() {
  jpeg_destroy_decompress(&state_->info);
  state_ = std::make_unique<State>();
}

int JpegReader::channels() const { return state_->info.num_components; }

std::int64_t JpegReader::working_bytes() const {
  const State& state = *state_;
  if (state.kept_blocks == 0) return state.file_bytes;
  // A coefficient that is not zero takes about 4 bits in the file, and 16 in memory.
  return state.keeps_sparse_blocks()
             ? 8 * state.kept_blocks + 4 * state.file_bytes
             : state.kept_blocks * static_cast<std::int64_t>(sizeof(JBLOCK));
}

ImageSize JpegReader::size() const {
  return {static_cast<int>(state_->info.image_height), static_cast<int>(state_->info.image_width)};
}

Orientation JpegReader::orientation() const { return state_->orientation; }

bool JpegReader::is_baseline() const {
  const jpeg_decompress_struct& info = state_->info;
  return !info.progressive_mode && !info.arith_code &&
         (info.jpeg_color_space == JCS_YCbCr || info.jpeg_color_space == JCS_GRAYSCALE);
}

ImageView JpegReader::read(const Rect& part, int reduction, Buffer& buffer) {
  State& state = *state_;
  jpeg_decompress_struct& info = state.info;
  if (info.out_color_space == JCS_UNKNOWN) throw BadImage("JPEG of an unknown colour space");
  info.scale_num = 1;
  info.scale_denom = reduction;
  if (state.keeps_sparse_blocks()) state.use_sparse_blocks();
  jpeg_start_decompress(&info);
  if (state.ran_out && !state.has_every_scan()) refuse_cut_off();

  // Chroma is interpolated from neighbours, so the part's edges need a little more on each side.
  constexpr int kMargin = 4;
  JDIMENSION left = std::max(part.left - kMargin, 0);
  JDIMENSION width =
      std::min<JDIMENSION>(part.left + part.width + kMargin, info.output_width) - left;
  if (!state.can_crop_columns()) {
    left = 0;
    width = info.output_width;
  }
#ifdef FLATOUT_OWN_HUFFMAN
  const bool own_huffman = state.huffman.prepare(info);
  jpeg_crop_scanline(&info, &left, &width);
  if (own_huffman) {
    state.huffman.keep_columns(info, left, width);
    info.entropy->decode_mcu = State::decode_unit;
  }
#else
  const bool own_huffman = false;
  jpeg_crop_scanline(&info, &left, &width);
#endif
  Canvas rows =
      make_canvas(buffer, {part.height + 1, static_cast<int>(width)}, info.output_components);
  const Canvas spare_row = rows.part({part.height, 0, 1, rows.width});
  rows.height = part.height;
  if (part.top > 0) jpeg_skip_scanlines(&info, part.top);
  state.read_rows(rows);

  // Whether a file is cut off must not depend on the part asked for.
  const JDIMENSION rows_left = info.output_height - info.output_scanline;
  if (!own_huffman && !state.ends_with_marker && rows_left > 0) {
    jpeg_skip_scanlines(&info, rows_left - 1);
    state.read_rows(spare_row);
  }
  if (info.out_color_space == JCS_CMYK) {
    cmyk_to_rgb(rows);
    rows.channels = 3;
  }
  return rows.part({0, part.left - static_cast<int>(left), part.height, part.width});
}

}  // namespace flatout::inline image

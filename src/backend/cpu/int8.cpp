#include "ops/int8.h"

#include <cmath>
#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/int8.h"
#include "backend/cpu/simd/tiles.h"
#include "backend/cpu/simd/windows.h"

namespace flatout::cpu {
namespace {

using Byte = std::uint8_t;

constexpr std::int64_t kMostInt8Rows = 32 * kTileRows;
constexpr std::int64_t kBlockBytes = 128 * 1024;  // of weights, for the second-level cache
constexpr std::int64_t kFewestWordFilters = 128;  // of a block, which share the widening of a row

// Each row of the window is one run of bytes in x, once x has its padding. Runs are read in whole
// quads, and the weights are zero where those reach beyond.
class Int8Convolution {
 public:
  Int8Convolution(const Int8Conv& op, const Signature& node, ScratchLayout& scratch,
                  Workers workers)
      : op_(op),
        workers_(workers),
        sliding_(op.window.value_or(Window()), op.as_image(node.inputs[Int8Conv::kX]),
                 op.as_image(node.outputs[0])),
        filters_(node.outputs[0].channels()),
        byte_residual_(node.inputs.has(Int8Conv::kResidual) &&
                       node.inputs[Int8Conv::kResidual].dtype == DType::u8),
        run_(sliding_.window.size * sliding_.channels),
        depth_(sliding_.window.size * round_up(run_, kQuad)),
        line_((sliding_.width + 2 * sliding_.window.padding) * sliding_.channels),
        lines_(sliding_.height + 2 * sliding_.window.padding),
        pads_(sliding_.window.padding > 0 || run_ % kQuad != 0),
        whole_filters_(round_up(filters_, panel_.lanes)),
        filter_bytes_(depth_ * (vnni_ ? 1 : 2)) {
    const std::int64_t batch = node.outputs[0].shape[0];
    const std::int64_t pixels = batch * sliding_.output_height * sliding_.output_width;
    const std::int64_t panels = divide_up(filters_, panel_.width);
    const std::int64_t fewest = vnni_ ? 1 : kFewestWordFilters / panel_.width;
    blocks_ = divide_up(panels, std::max(fewest, kBlockBytes / (filter_bytes_ * panel_.width)));
    const std::int64_t chunks =
        std::max(divide_up(pixels, kMostInt8Rows), divide_up(workers.wanted_tasks(), blocks_));
    chunk_rows_ = round_up(divide_up(pixels, chunks), kTileRows);
    if (pads_) padded_ = scratch.add<Byte>(batch * lines_ * line_ + kQuad);
    if (!vnni_)
      words_ = scratch.add<std::int16_t>(kTileRows * words_in_row(depth_), workers.count());
  }

  // The sums' starts, the steps, and then the panels.
  std::int64_t packed_bytes() const { return whole_filters_ * (2 * kQuad + filter_bytes_); }

  void pack(const KernelArgs& args) const {
    workers_.run(divide_up(filters_, panel_.width), [&](std::int64_t panel, int /*worker*/) {
      const std::int64_t first = panel * panel_.width;
      const std::int64_t width = std::min<std::int64_t>(panel_.width, whole_filters_ - first);
      std::int8_t* to = panels(args) + first * filter_bytes_;
      std::fill_n(to, width * filter_bytes_, 0);
      for (std::int64_t k = first; k < first + width; ++k) {
        starts(args)[k] = 0;
        steps(args)[k] = 0;
        if (k < filters_) pack_filter(args, k, to + (k - first) * kQuad, width);
      }
    });
  }

  void operator()(const KernelArgs& args) const {
    const Byte* x = pads_ ? pad(args) : args.in<Byte>(Int8Conv::kX);
    const std::int64_t pixels = args.step->samples * sliding_.output_height * sliding_.output_width;
    const std::int64_t chunks = divide_up(pixels, chunk_rows_);
    // With few weights, neighbouring tasks share their pixels, and otherwise their weights.
    const bool by_chunk = filters_ < pixels && filter_bytes_ * filters_ <= 4 * kBlockBytes;
    workers_.run(chunks * blocks_, [&](std::int64_t task, int worker) {
      const std::int64_t chunk = by_chunk ? task / blocks_ : task % chunks;
      const std::int64_t block = by_chunk ? task % blocks_ : task / chunks;
      multiply(args, x, {chunk * chunk_rows_, std::min(pixels, (chunk + 1) * chunk_rows_)},
               part_of(filters_, blocks_, block, panel_.width), !by_chunk && chunk + 1 == chunks,
               worker);
    });
  }

 private:
  static std::int32_t* starts(const KernelArgs& args) {
    return static_cast<std::int32_t*>(args.packed);
  }
  float* steps(const KernelArgs& args) const {
    return static_cast<float*>(args.packed) + whole_filters_;
  }
  std::int8_t* panels(const KernelArgs& args) const {
    return static_cast<std::int8_t*>(args.packed) + whole_filters_ * 2 * kQuad;
  }

  void pack_filter(const KernelArgs& args, std::int64_t k, std::int8_t* to,
                   std::int64_t width) const {
    const std::int64_t length = sliding_.patch_length();
    const float* weight = args.in(Int8Conv::kWeight) + k * length;
    float largest = 0;
    for (std::int64_t i = 0; i < length; ++i) largest = std::max(largest, std::abs(weight[i]));
    const float inverse = 1 / (steps(args)[k] = weight_step(largest));
    for (int row = 0; row < sliding_.window.size; ++row, weight += run_) {
      for (std::int64_t first = 0; first < run_; first += kQuad) {
        std::array<std::int16_t, kQuad> w{};
        for (std::int64_t i = 0; i < std::min<std::int64_t>(kQuad, run_ - first); ++i)
          w[i] = weight_code(weight[first + i], inverse);  // NOLINT(*-signed-char-misuse)
        starts(args)[k] -= op_.x.zero * (w[0] + w[1] + w[2] + w[3]);
        if (vnni_) {
          std::copy(w.begin(), w.end(), to);
        } else {
          starts(args)[k] -= w[0] * w[2] + w[1] * w[3];
          std::memcpy(to, w.data(), kQuad);
          std::memcpy(to += kQuad * width, w.data() + 2, kQuad);
        }
        to += kQuad * width;
      }
    }
  }

  const Byte* pad(const KernelArgs& args) const {
    const std::int64_t padding = sliding_.window.padding;
    const std::int64_t length = sliding_.width * sliding_.channels;
    workers_.run_ranges(args.step->samples * lines_, divide_up(line_, kQuad), [&](Range lines) {
      for (std::int64_t line = lines.begin; line < lines.end; ++line) {
        Byte* to = padded_.in(args) + line * line_;
        const std::int64_t y = line % lines_ - padding;
        const bool inside = y >= 0 && y < sliding_.height;
        const std::int64_t edge = inside ? padding * sliding_.channels : line_;
        std::memset(to, op_.x.zero, edge);
        if (!inside) continue;
        std::memcpy(to + edge,
                    args.in<Byte>(Int8Conv::kX) + (line / lines_ * sliding_.height + y) * length,
                    length);
        std::memset(to + edge + length, op_.x.zero, edge);
      }
    });
    return padded_.in(args);
  }

  void locate(const Byte* x, Range pixels, const Byte** sources) const {
    const std::int64_t step = sliding_.window.stride * sliding_.channels;
    const Byte** source = sources;
    for (std::int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const std::int64_t line = pixel / sliding_.output_width;
      const std::int64_t top = line / sliding_.output_height * lines_ +
                               line % sliding_.output_height * sliding_.window.stride;
      const std::int64_t first = line * sliding_.output_width;
      for (; pixel < std::min(pixels.end, first + sliding_.output_width); ++pixel)
        *source++ = x + top * line_ + (pixel - first) * step;
    }
    std::fill(source, sources + round_up(pixels.size(), kTileRows), source[-1]);
  }

  void multiply(const KernelArgs& args, const Byte* x, Range pixels, Range filters,
                bool weights_change, int worker) const {
    std::array<const Byte*, kMostInt8Rows> sources;  // NOLINT(*-member-init)
    locate(x, pixels, sources.data());
    const auto placed = [&](auto* tensor, bool present) {
      return tensor != nullptr && present ? tensor + pixels.begin * filters_ + filters.begin
                                          : nullptr;
    };
    const float* bias = args.in(Int8Conv::kBias);
    multiply_int8(
        {sources.data(),
         static_cast<int>(pixels.size()),
         sliding_.window.size,
         line_,
         divide_up(run_, kQuad),
         vnni_ ? nullptr : words_.in(args, worker),
         panels(args) + filters.begin * filter_bytes_,
         starts(args) + filters.begin,
         steps(args) + filters.begin,
         bias != nullptr ? bias + filters.begin : nullptr,
         filters.size(),
         weights_change ? std::min(filters.size(), filters_ - filters.end) * filter_bytes_ : 0,
         placed(args.in<Byte>(Int8Conv::kResidual), byte_residual_),
         placed(args.in(Int8Conv::kResidual), !byte_residual_),
         placed(args.out<Byte>(0), op_.y.has_value()),
         placed(args.out(0), !op_.y),
         filters_,
         op_.x.scale,
         op_.residual,
         op_.y.value_or(ByteGrid()),
         op_.clamp});
  }

  Int8Conv op_;
  Workers workers_;
  PanelShape panel_ = panel_shape();
  bool vnni_ = has_vnni();
  Sliding sliding_;
  std::int64_t filters_;
  bool byte_residual_;
  std::int64_t run_;
  std::int64_t depth_;
  std::int64_t line_;  // with its padding, like the next
  std::int64_t lines_;
  bool pads_;
  std::int64_t whole_filters_;
  std::int64_t filter_bytes_;
  std::int64_t blocks_ = 1;
  std::int64_t chunk_rows_ = kTileRows;
  Region<Byte> padded_;
  Region<std::int16_t> words_;
};

Kernel int8_conv(const Int8Conv& op, const Signature& node, Workers workers) {
  ScratchLayout scratch;
  const Int8Convolution convolution(op, node, scratch, workers);
  Kernel kernel{convolution,
                scratch.bytes(),
                {},
                Packing{Int8Conv::kWeight, convolution.packed_bytes(),
                        [=](const KernelArgs& args) { convolution.pack(args); }}};
  if (node.inputs.has(Int8Conv::kResidual) && node.inputs[Int8Conv::kResidual] == node.outputs[0])
    kernel.in_place = {{Int8Conv::kResidual, 0}};
  return kernel;
}

template <class From, class To>
Kernel conversion(void (*convert)(const From*, ByteGrid, std::int64_t, To*), ByteGrid grid,
                  const Signature& node, Workers workers) {
  return {[=, length = node.inputs[0].sample_elements()](const KernelArgs& args) {
    workers.run_ranges(args.step->samples * length, 1, [&](Range range) {
      convert(args.in<From>(0) + range.begin, grid, range.size(), args.out<To>(0) + range.begin);
    });
  }};
}

Kernel to_bytes(const Quantize& op, const Signature& node, Workers workers) {
  return conversion(quantize, op.grid, node, workers);
}

Kernel from_bytes(const Dequantize& op, const Signature& node, Workers workers) {
  return conversion(dequantize, op.grid, node, workers);
}

// Down the window for a whole line, and then across.
void pool_line(const Sliding& s, const Byte* x, std::int64_t line, Byte* columns, Byte* y) {
  const auto inside = [&](std::int64_t output, std::int64_t extent) {
    const std::int64_t first = output * s.window.stride - s.window.padding;
    return Range{std::max<std::int64_t>(first, 0), std::min(first + s.window.size, extent)};
  };
  const std::int64_t length = s.width * s.channels;
  const Range rows = inside(line % s.output_height, s.height);
  std::memset(columns, 0, length);
  for (std::int64_t row = rows.begin; row < rows.end; ++row)
    raise_to(x + (line / s.output_height * s.height + row) * length, length, columns);
  y += line * s.output_width * s.channels;
  std::memset(y, 0, s.output_width * s.channels);
  for (std::int64_t pixel = 0; pixel < s.output_width; ++pixel, y += s.channels) {
    const Range taps = inside(pixel, s.width);
    for (std::int64_t tap = taps.begin; tap < taps.end; ++tap)
      raise_to(columns + tap * s.channels, s.channels, y);
  }
}

Kernel byte_max_pool(const ByteMaxPool& op, const Signature& node, Workers workers) {
  const Sliding sliding(op.window, node.inputs[0].shape, node.outputs[0].shape);
  ScratchLayout scratch;
  const Region<Byte> columns = scratch.add<Byte>(sliding.width * sliding.channels, workers.count());
  const auto enqueue = [=](const KernelArgs& args) {
    workers.run(args.step->samples * sliding.output_height, [&](std::int64_t line, int worker) {
      pool_line(sliding, args.in<Byte>(0), line, columns.in(args, worker), args.out<Byte>(0));
    });
  };
  return {enqueue, scratch.bytes()};
}

}  // namespace

void add_int8_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, int8_conv);
  add_kernel(table, workers, to_bytes);
  add_kernel(table, workers, from_bytes);
  add_kernel(table, workers, byte_max_pool);
}

}  // namespace flatout::cpu

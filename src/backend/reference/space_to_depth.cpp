#include "ops/space_to_depth.h"

#include "backend/reference/kernels.h"

namespace flatout::reference {
namespace {

// Calls visit(index in the source, index in the blocks) for the elements that are in both.
template <class Visit>
void for_each_in_blocks(const Blocking& blocking, const Shape& source, std::int64_t samples,
                        const Visit& visit) {
  const int side = blocking.side;
  for (std::int64_t i = 0; i < samples * source[1] * source[2] * source[3]; ++i) {
    const std::int64_t pixel = i / source[3];
    const std::int64_t sample = pixel / (source[1] * source[2]);
    const std::int64_t y = pixel / source[2] % source[1] + blocking.margin;
    const std::int64_t x = pixel % source[2] + blocking.margin;
    if (y / side >= blocking.rows || x / side >= blocking.columns) continue;
    const std::int64_t block = (sample * blocking.rows + y / side) * blocking.columns + x / side;
    visit(i, block * blocking.channels + (y % side * side + x % side) * source[3] + i % source[3]);
  }
}

void normalize_to_blocks(const NormalizeToBlocks& op, const Call& call) {
  float* blocks = call.args.out(0);
  std::fill_n(blocks, Rows(call.outputs[0], call).elements(), 0.0F);
  for_each_in_blocks(op.blocking, call.inputs[0].shape, call.samples(), [&](auto from, auto to) {
    const std::size_t c = from % op.normalize.mean.size();
    blocks[to] =
        static_cast<float>((call.args.in<std::uint8_t>(0)[from] / 255.0 - op.normalize.mean[c]) /
                           op.normalize.deviation[c]);
  });
}

void filters_to_blocks(const FiltersToBlocks& op, const Call& call) {
  std::fill_n(call.args.out(0), call.outputs[0].elements(), 0.0F);
  for_each_in_blocks(op.blocking, call.inputs[0].shape, call.inputs[0].shape[0],
                     [&](auto from, auto to) { call.args.out(0)[to] = call.args.in(0)[from]; });
}

void filters_from_blocks(const FiltersFromBlocks& op, const Call& call) {
  for_each_in_blocks(op.blocking, op.filters, op.filters[0],
                     [&](auto to, auto from) { call.args.out(0)[to] = call.args.in(0)[from]; });
}

}  // namespace

void add_space_to_depth_kernels(KernelTable& table) {
  add_plain_kernel(table, normalize_to_blocks);
  add_plain_kernel(table, filters_to_blocks);
  add_plain_kernel(table, filters_from_blocks);
}

}  // namespace flatout::reference

#include "ops/local_response_norm.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/local_response.h"

namespace flatout::cpu {
namespace {

// A kernel that calls body(neighbours, args, rows).
template <class Body>
Kernel rowwise(const LocalResponse& response, const TensorType& type, InPlace in_place,
               Workers workers, Body body) {
  const Neighbours shared{response, type.channels()};
  ScratchLayout scratch;
  const Region<float> room = scratch.add(2 * shared.padded_length(), workers.count());
  const auto enqueue = [=, pixels = type.sample_pixels()](const KernelArgs& args) {
    const std::int64_t rows = args.step->samples * pixels;
    const std::int64_t tasks = divide_up(rows, Workers::items_per_task(shared.channels));
    workers.run(tasks, [&](std::int64_t task, int worker) {
      Neighbours own = shared;
      own.room = room.in(args, worker);
      body(own, args, part_of(rows, tasks, task));
    });
  };
  return {enqueue, scratch.bytes(), {in_place}};
}

Kernel local_response_norm(const LocalResponseNorm& op, const Signature& node, Workers workers) {
  return rowwise(op.response, node.outputs[0], {0, 0}, workers,
                 [](const Neighbours& neighbours, const KernelArgs& args, Range rows) {
                   respond(neighbours, args.in(0), rows, args.out(0));
                 });
}

Kernel local_response_norm_grad(const LocalResponseNormGrad& op, const Signature& node,
                                Workers workers) {
  using Grad = LocalResponseNormGrad;
  return rowwise(op.response, node.outputs[0], {Grad::kDy, 0}, workers,
                 [](const Neighbours& neighbours, const KernelArgs& args, Range rows) {
                   respond_backward(neighbours, args.in(Grad::kX), args.in(Grad::kDy), rows,
                                    args.out(0));
                 });
}

}  // namespace

void add_local_response_norm_kernels(KernelTable& table, Workers workers) {
  add_kernel(table, workers, local_response_norm);
  add_kernel(table, workers, local_response_norm_grad);
}

}  // namespace flatout::cpu

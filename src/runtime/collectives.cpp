#include "runtime/collectives.h"

#include "base/error.h"

namespace flatout::inline runtime {
namespace {

Enqueue transfer(const Signature& node, Backend& backend, const Ranks& ranks) {
  Communicator& link = *ranks.communicator;
  if (dynamic_cast<const Await*>(&node.op) != nullptr) {
    return [&link](const KernelArgs& /*args*/) { link.join(); };
  }
  const TensorType type = node.inputs[0];
  if (const auto* op = dynamic_cast<const ReduceParts*>(&node.op)) {
    return [&link, type, parts = op->parts](const KernelArgs& args) {
      link.reduce(args.inputs[0], parts, type.dtype, args.outputs[0]);
    };
  }
  if (const auto* op = dynamic_cast<const ShareParts*>(&node.op)) {
    return [&link, type, parts = op->parts](const KernelArgs& args) {
      link.share(args.inputs[0], parts, size_of(type.dtype));
    };
  }
  if (const auto* op = dynamic_cast<const AllGather*>(&node.op)) {
    return [&link, &backend, type, own = ranks.group->rank() * type.bytes(),
            parts = even_parts(node.outputs[0].elements(), op->ranks)](const KernelArgs& args) {
      backend.copy(args.out<std::byte>(0) + own, args.inputs[0], type.bytes());
      link.share(args.outputs[0], parts, size_of(type.dtype));
    };
  }
  return [&link, &backend, type](const KernelArgs& args) {
    if (args.outputs[0] != args.inputs[0])
      backend.copy(args.outputs[0], args.inputs[0], type.bytes());
    link.all_reduce(args.outputs[0], type.elements(), type.dtype);
  };
}

}  // namespace

Kernel prepare_collective(const Signature& node, Backend& backend, const Ranks& ranks) {
  if (ranks.communicator == nullptr) fail("{} needs other ranks", node.op.name());
  Kernel kernel{.enqueue = transfer(node, backend, ranks), .replayable = false};
  if (dynamic_cast<const AllReduce*>(&node.op) != nullptr) kernel.in_place = {{0, 0}};
  return kernel;
}

}  // namespace flatout::inline runtime

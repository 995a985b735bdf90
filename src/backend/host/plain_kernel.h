#pragma once

#include "backend/kernel_table.h"

namespace flatout::inline backend {

// One run of a kernel that prepares nothing: the node's types beside its memory.
struct Call {
  const Operands& inputs;
  const std::vector<TensorType>& outputs;
  const KernelArgs& args;

  std::int64_t samples() const { return args.step->samples; }
};

template <class OpType>
void add_plain_kernel(KernelTable& table, void (*run)(const OpType&, const Call&)) {
  table.add<OpType>([run](const OpType& op, const Signature& node) {
    return Kernel{[run, op, inputs = node.inputs, outputs = node.outputs](const KernelArgs& args) {
      run(op, {inputs, outputs, args});
    }};
  });
}

void add_loss_kernels(KernelTable& table);
void add_exchange_kernels(KernelTable& table);
void add_bookkeeping_kernels(KernelTable& table);

}  // namespace flatout::inline backend

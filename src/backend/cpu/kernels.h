#pragma once

#include "backend/cpu/workers.h"
#include "backend/kernel_table.h"

namespace flatout::cpu {

void add_conv_kernels(KernelTable& table, Workers workers, bool winograd);
// Whether a convolution has a prologue that its method lacks, or that would cost more than it
// saves.
bool has_unsuited_prologue(const Signature& node, bool winograd);
void add_linear_kernels(KernelTable& table, Workers workers);
void add_batch_norm_kernels(KernelTable& table, Workers workers);
void add_elementwise_kernels(KernelTable& table, Workers workers);
void add_layer_norm_kernels(KernelTable& table, Workers workers);
void add_attention_kernels(KernelTable& table, Workers workers);
void add_broadcast_kernels(KernelTable& table, Workers workers);
void add_pool_kernels(KernelTable& table, Workers workers);
void add_layout_kernels(KernelTable& table, Workers workers);
void add_local_response_norm_kernels(KernelTable& table, Workers workers);
void add_lstm_kernels(KernelTable& table, Workers workers);
void add_int8_kernels(KernelTable& table, Workers workers);
void add_update_kernels(KernelTable& table, Workers workers);

template <class OpType>
void add_kernel(KernelTable& table, Workers workers,
                Kernel (*prepare)(const OpType&, const Signature&, Workers)) {
  table.add<OpType>(
      [=](const OpType& op, const Signature& node) { return prepare(op, node, workers); });
}

}  // namespace flatout::cpu

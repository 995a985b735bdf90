#include "backend/reference/reference_backend.h"

#include "backend/host/host_backend.h"
#include "backend/reference/kernels.h"

namespace flatout::inline backend {
namespace {

class ReferenceBackend final : public HostBackend {
 public:
  ReferenceBackend() {
    reference::add_conv_kernels(kernels());
    reference::add_linear_kernels(kernels());
    reference::add_batch_norm_kernels(kernels());
    reference::add_gated_norm_kernels(kernels());
    reference::add_space_to_depth_kernels(kernels());
    reference::add_elementwise_kernels(kernels());
    reference::add_layer_norm_kernels(kernels());
    reference::add_attention_kernels(kernels());
    reference::add_broadcast_kernels(kernels());
    reference::add_pool_kernels(kernels());
    reference::add_layout_kernels(kernels());
    reference::add_local_response_norm_kernels(kernels());
    reference::add_lstm_kernels(kernels());
    reference::add_int8_kernels(kernels());
    reference::add_update_kernels(kernels());
  }

  std::string description() const override { return "reference (plain loops, for checking)"; }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace flatout::inline backend

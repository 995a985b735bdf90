#include "backend/cuda/cudnn_api.h"

#include <fmt/core.h>

#include <array>

namespace flatout::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& descriptor : descriptors) handles.push_back(descriptor.get());
  return handles;
}

}  // namespace

const CudnnApi& cudnn() {
  static const CudnnApi kApi;
  return kApi;
}

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> cause{};
  cudnn().cudnnGetLastErrorString(cause.data(), cause.size());
  cudaGetLastError();
  throw CudaError(
      fmt::format("cuDNN failed while {}: {} ({})", doing, cause.data(), static_cast<int>(status)));
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  check(cudnn().cudnnBackendCreateDescriptor(type, &handle), "making a description");
  shared_->handle = {handle, cudnn().cudnnBackendDestroyDescriptor};
}

Descriptor& Descriptor::refer(Name name, const std::vector<Descriptor>& others) {
  shared_->referred.insert(shared_->referred.end(), others.begin(), others.end());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(others));
}

Descriptor& Descriptor::finalize() {
  check(cudnn().cudnnBackendFinalize(get()), "planning a convolution");
  return *this;
}

std::vector<Descriptor> Descriptor::children(Name name, cudnnBackendDescriptorType_t type) const {
  std::int64_t count = 1;
  if (type != CUDNN_BACKEND_ENGINE_DESCRIPTOR) {
    check(cudnn().cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
                                           nullptr),
          "counting engines");
  }
  std::vector<Descriptor> found;
  while (std::ssize(found) < count) found.emplace_back(type).shared_->referred.push_back(*this);
  if (found.empty()) return found;
  check(cudnn().cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count,
                                         handles_of(found).data()),
        "listing engines");
  // The second count can be smaller than the first.
  found.erase(found.begin() + std::min(count, std::ssize(found)), found.end());
  return found;
}

}  // namespace flatout::cuda

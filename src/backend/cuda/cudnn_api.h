#pragma once

#include <cudnn_graph.h>

#include <initializer_list>
#include <vector>

#include "backend/cuda/library.h"
#include "backend/cuda/runtime.h"

// cuDNN's graph interface, as objects.

namespace flatout::cuda {

struct CudnnApi {
  Library library{"cudnn", CUDNN_MAJOR};
  FLATOUT_IMPORT(cudnnGetVersion);
  FLATOUT_IMPORT(cudnnGetLastErrorString);
  FLATOUT_IMPORT(cudnnCreate);
  FLATOUT_IMPORT(cudnnDestroy);
  FLATOUT_IMPORT(cudnnSetStream);
  FLATOUT_IMPORT(cudnnBackendCreateDescriptor);
  FLATOUT_IMPORT(cudnnBackendDestroyDescriptor);
  FLATOUT_IMPORT(cudnnBackendSetAttribute);
  FLATOUT_IMPORT(cudnnBackendGetAttribute);
  FLATOUT_IMPORT(cudnnBackendFinalize);
  FLATOUT_IMPORT(cudnnBackendExecute);
};

const CudnnApi& cudnn();

// Throws CudaError with cuDNN's own explanation.
void check(cudnnStatus_t status, const char* doing);

// Copies share one descriptor, which keeps those that it refers to alive.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return shared_->handle.get(); }

  template <class T>
  Descriptor& set(Name name, Type type, const std::vector<T>& values) {
    check(cudnn().cudnnBackendSetAttribute(get(), name, type, std::ssize(values), values.data()),
          "describing a convolution");
    return *this;
  }
  template <class T>
  Descriptor& set(Name name, Type type, T value) {
    check(cudnn().cudnnBackendSetAttribute(get(), name, type, 1, &value),
          "describing a convolution");
    return *this;
  }
  Descriptor& set(Name name, const std::vector<std::int64_t>& values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& refer(Name name, const std::vector<Descriptor>& others);
  Descriptor& finalize();

  template <class T>
  std::vector<T> values(Name name, Type type, std::int64_t most) const {
    std::vector<T> found(most);
    std::int64_t count = 0;
    check(cudnn().cudnnBackendGetAttribute(get(), name, type, most, &count, found.data()),
          "reading a description");
    found.resize(std::min(count, most));
    return found;
  }
  // An attribute that is a list of descriptors of `type`.
  std::vector<Descriptor> children(Name name, cudnnBackendDescriptorType_t type) const;

 private:
  struct Shared {
    std::vector<Descriptor> referred;
    std::shared_ptr<void> handle;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace flatout::cuda

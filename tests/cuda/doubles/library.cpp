// Stands in for the loading of NVIDIA's libraries. The knob "no_NAME" makes one missing.

#include "backend/cuda/library.h"

#include <nvml.h>

#include <cstring>

#include "base/modules.h"
#include "cuda/doubles/machine.h"

namespace flatout {

// Two NVLinks join the first two cards.
doubles::Symbols doubles::nvml_symbols() {
  static char cards[10];
  static constexpr auto kNumber = [](nvmlDevice_t device) {
    return reinterpret_cast<char*>(device) - cards;
  };
  return {FLATOUT_DOUBLE(nvmlInit, [] { return NVML_SUCCESS; }),
          FLATOUT_DOUBLE(nvmlDeviceGetHandleByPciBusId,
                         [](const char* address, nvmlDevice_t* device) {
                           *device = reinterpret_cast<nvmlDevice_t>(&cards[address[6] - '0']);
                           return NVML_SUCCESS;
                         }),
          FLATOUT_DOUBLE(nvmlDeviceGetUtilizationRates,
                         [](nvmlDevice_t, nvmlUtilization_t* rates) {
                           *rates = {97, 50};
                           return NVML_SUCCESS;
                         }),
          FLATOUT_DOUBLE(nvmlDeviceGetNvLinkState,
                         [](nvmlDevice_t device, unsigned link, nvmlEnableState_t* state) {
                           if (kNumber(device) > 1 || link > 1) return NVML_ERROR_NOT_SUPPORTED;
                           *state = NVML_FEATURE_ENABLED;
                           return NVML_SUCCESS;
                         }),
          FLATOUT_DOUBLE(nvmlDeviceGetNvLinkRemoteDeviceType,
                         [](nvmlDevice_t, unsigned, nvmlIntNvLinkDeviceType_t* type) {
                           *type = NVML_NVLINK_DEVICE_TYPE_GPU;
                           return NVML_SUCCESS;
                         }),
          FLATOUT_DOUBLE(nvmlDeviceGetNvLinkRemotePciInfo,
                         [](nvmlDevice_t device, unsigned, nvmlPciInfo_t* end) {
                           cudaDeviceGetPCIBusId(end->busId, sizeof end->busId,
                                                 1 - static_cast<int>(kNumber(device)));
                           return NVML_SUCCESS;
                         })};
}

namespace cuda {

Library::Library(const std::string& name, int /*version*/) {
  using namespace doubles;
  static std::map<std::string, Symbols> libraries{{"cudnn", cudnn_symbols()},
                                                  {"cublas", cublas_symbols()},
                                                  {"nvjpeg", nvjpeg_symbols()},
                                                  {"nccl", nccl_symbols()},
                                                  {"nvidia-ml", nvml_symbols()}};
  if (knob("no_" + name) != 0) throw Unavailable("a library is missing (lib" + name + ")");
  handle_ = &libraries.at(name);
}

void* Library::symbol(const char* name) const {
  return static_cast<doubles::Symbols*>(handle_)->at(name);
}

}  // namespace cuda
}  // namespace flatout

#include "backend/cuda/cards.h"

#include <fmt/core.h>
#include <nvml.h>

#include <array>

#include "backend/cuda/library.h"
#include "backend/cuda/runtime.h"
#include "base/modules.h"

namespace flatout::cuda {
namespace {

// Whatever it cannot tell is unknown, and never an error.
struct Nvml {
  Library library{"nvidia-ml", 1};
  FLATOUT_IMPORT(nvmlInit);
  FLATOUT_IMPORT(nvmlDeviceGetHandleByPciBusId);
  FLATOUT_IMPORT(nvmlDeviceGetUtilizationRates);
  FLATOUT_IMPORT(nvmlDeviceGetNvLinkState);
  FLATOUT_IMPORT(nvmlDeviceGetNvLinkRemoteDeviceType);
  FLATOUT_IMPORT(nvmlDeviceGetNvLinkRemotePciInfo);

  static const Nvml* get() {
    static const std::optional<Nvml> kNvml = []() -> std::optional<Nvml> {
      try {
        const Nvml nvml;
        if (nvml.nvmlInit() == NVML_SUCCESS) return nvml;
      } catch (const Unavailable&) {
      }
      return std::nullopt;
    }();
    return kNvml ? &*kNvml : nullptr;
  }

  nvmlDevice_t at_address(const char* address) const {
    nvmlDevice_t device = nullptr;
    return nvmlDeviceGetHandleByPciBusId(address, &device) == NVML_SUCCESS ? device : nullptr;
  }

  // NVML numbers the cards in its own way.
  nvmlDevice_t device_of(int card) const {
    std::array<char, 32> address{};
    if (cudaDeviceGetPCIBusId(address.data(), address.size(), card) != cudaSuccess) return nullptr;
    return at_address(address.data());
  }

  // Those that lead to `other` or to a switch.
  int count_nvlinks(int card, int other) const {
    nvmlDevice_t device = device_of(card);
    int count = 0;
    for (unsigned link = 0; device != nullptr && link < NVML_NVLINK_MAX_LINKS; ++link) {
      nvmlEnableState_t state = NVML_FEATURE_DISABLED;
      if (nvmlDeviceGetNvLinkState(device, link, &state) != NVML_SUCCESS ||
          state != NVML_FEATURE_ENABLED)
        continue;
      nvmlIntNvLinkDeviceType_t type = NVML_NVLINK_DEVICE_TYPE_UNKNOWN;
      nvmlDeviceGetNvLinkRemoteDeviceType(device, link, &type);
      nvmlPciInfo_t end{};
      const bool direct = nvmlDeviceGetNvLinkRemotePciInfo(device, link, &end) == NVML_SUCCESS &&
                          at_address(end.busId) == device_of(other);
      if (direct || type == NVML_NVLINK_DEVICE_TYPE_SWITCH) ++count;
    }
    return count;
  }
};

std::string link_between(int card, int other) {
  if (card == other) return "";
  int peer = 0;
  check(cudaDeviceCanAccessPeer(&peer, card, other), "asking for peer access");
  const char* access = peer != 0 ? "peer access" : "no peer access";
  if (Nvml::get() == nullptr) return fmt::format("unknown link, {}", access);
  const int nvlinks = Nvml::get()->count_nvlinks(card, other);
  return nvlinks > 0 ? fmt::format("NVLink x{}, {}", nvlinks, access)
                     : fmt::format("PCIe, {}", access);
}

int driver_number() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

}  // namespace

std::string driver_version() {
  return fmt::format("{}.{}", driver_number() / 1000, driver_number() % 1000 / 10);
}

int count_cards() {
  constexpr int kMajor = CUDART_VERSION / 1000;
  if (driver_number() == 0)
    throw Unavailable("there is no NVIDIA driver; install one if there is a card");
  if (driver_number() / 1000 < kMajor) {
    throw Unavailable(fmt::format(
        "the driver is too old: it runs CUDA {}, and this build is for CUDA {}; upgrade the "
        "driver{}",
        driver_version(), kMajor, kMajor > 12 ? ", or run FLATOUT_CUDA=12 scripts/setup" : ""));
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  cudaGetLastError();
  throw Unavailable(
      fmt::format("the driver shows no card ({}); check nvidia-smi and CUDA_VISIBLE_DEVICES",
                  cudaGetErrorString(status)));
}

std::vector<CudaCard> list_cards() {
  std::vector<CudaCard> cards(count_cards());
  for (int card = 0; card < std::ssize(cards); ++card) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, card), "reading a card's properties");
    cards[card] = {properties.name, 10 * properties.major + properties.minor,
                   static_cast<std::int64_t>(properties.totalGlobalMem)};
    for (int other = 0; other < std::ssize(cards); ++other)
      cards[card].links.push_back(link_between(card, other));
  }
  return cards;
}

std::optional<double> utilization_of(int card) {
  const Nvml* nvml = Nvml::get();
  nvmlDevice_t device = nvml != nullptr ? nvml->device_of(card) : nullptr;
  nvmlUtilization_t rates{};
  if (device == nullptr || nvml->nvmlDeviceGetUtilizationRates(device, &rates) != NVML_SUCCESS)
    return std::nullopt;
  return rates.gpu / 100.0;
}

}  // namespace flatout::cuda

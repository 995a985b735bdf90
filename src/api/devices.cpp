#include <fmt/core.h>

#include "backend/cuda_module.h"
#include "base/machine.h"
#include "base/modules.h"
#include "engine/device.h"
#include "flatout/compute.h"

namespace flatout {

std::vector<DeviceInfo> list_devices(Observer& observer) {
  std::vector<DeviceInfo> devices;
  for (const char* name : {"cpu", "reference"}) {
    Device device({.device = name}, observer);
    devices.push_back({name, device.backend().description(), device.backend().memory_bytes()});
  }
  try {
    const CudaEntry& cuda = *load_module<const CudaEntry*()>("cuda")();
    const std::vector<CudaCard> cards = cuda.cards();
    for (int card = 0; card < std::ssize(cards); ++card) {
      DeviceInfo info{fmt::format("cuda:{}", card), "", cards[card].memory_bytes};
      for (int other = 0; other < std::ssize(cards); ++other) {
        if (other != card)
          info.links.push_back(fmt::format("cuda:{}: {}", other, cards[card].links[other]));
      }
      try {
        info.description = cuda.open(card, [](const std::string& /*fallback*/) {})->description();
        devices.push_back(info);
      } catch (const Unavailable& error) {
        observer.warning(
            fmt::format("{} ({}) cannot be used: {}", info.name, cards[card].name, error.what()));
      }
    }
  } catch (const Unavailable& error) {
    observer.note(fmt::format(
        "No GPU can be used: {}",
        has_nvidia_card() ? error.what() : "this machine has none that flatout supports"));
  }
  return devices;
}

std::vector<DeviceInfo> list_devices() {
  Observer silent;
  return list_devices(silent);
}

}  // namespace flatout

#include "flatout/compute.h"
#include "train/device.h"

namespace flatout {

std::vector<DeviceInfo> list_devices() {
  Observer silent;
  std::vector<DeviceInfo> devices;
  for (const char* name : {"cpu", "reference"}) {
    Device device({.device = name}, silent);
    devices.push_back({name, device.backend().description(), device.backend().memory_bytes()});
  }
  return devices;
}

}  // namespace flatout

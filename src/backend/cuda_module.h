#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

// What the CUDA module exports. Both functions throw Unavailable with the cause and the remedy.

namespace flatout::inline backend {

struct CudaCard {
  std::string name;
  int capability = 0;  // such as 86
  std::int64_t memory_bytes = 0;
  // How it reaches each card, in words; empty for itself.
  std::vector<std::string> links;
};

// Hears, once for each kind, that a fast path has given way to a slower one.
using AnnounceFallback = std::function<void(const std::string&)>;

struct CudaEntry {
  std::vector<CudaCard> (*cards)();
  // The back end's description names the card, the driver and cuDNN.
  std::unique_ptr<Backend> (*open)(int card, const AnnounceFallback& announce);
};

}  // namespace flatout::inline backend

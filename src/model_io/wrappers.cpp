#include "model_io/wrappers.h"

#include <algorithm>
#include <array>
#include <set>

#include "models/renaming.h"

namespace flatout::inline model_io {
namespace {

constexpr std::array kWrappers{"module", "model", "net", "network", "backbone", "timm_model"};

std::string first_part(const std::string& name) { return name.substr(0, name.find('.')); }

// torch.compile may have been given any part of the network.
std::string without_compile_marks(const std::string& name) {
  constexpr std::string_view kMark = "._orig_mod.";
  std::string text = '.' + name;
  for (std::size_t at = text.find(kMark); at != std::string::npos; at = text.find(kMark, at))
    text.erase(at, kMark.size() - 1);
  return text.substr(1);
}

bool is_loss(const std::string& module) {
  return module.find("loss") != std::string::npos || module.find("criterion") != std::string::npos;
}

// Tensors beside the wrapped network stay, so that they serve as its head or are reported.
bool strip_one(Weights& weights, const std::set<std::string>& own) {
  for (const std::string wrapper : kWrappers) {
    const std::string prefix = wrapper + '.';
    const auto wrapped = std::ranges::count_if(
        weights, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    if (own.contains(wrapper) || 2 * wrapped <= std::ssize(weights)) continue;
    rename_tensors(weights, [&](const std::string& name) {
      return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
    });
    return true;
  }
  return false;
}

}  // namespace

void strip_wrappers(Weights& weights, const ModelSpec* expected) {
  constexpr int kDeepest = 8;
  std::set<std::string> own;
  if (expected != nullptr) {
    for (const Layer& layer : expected->layers()) own.insert(first_part(layer.name));
  }
  rename_tensors(weights, without_compile_marks);
  for (int depth = 0; depth < kDeepest; ++depth) {
    std::erase_if(weights, [&](const auto& entry) {
      const std::string module = first_part(entry.first);
      return is_loss(module) && !own.contains(module);
    });
    if (!strip_one(weights, own)) return;
  }
}

}  // namespace flatout::inline model_io

#include "models/time_head.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "models/family.h"

namespace flatout::inline models {
namespace {

constexpr std::array<std::string_view, 4> kNames{"motion", "pool", "lstm", "bilstm"};
constexpr int kUnits = 64;

}  // namespace

std::string time_head_name(TimeHead head) {
  return std::string(kNames[static_cast<std::size_t>(head)]);
}

TimeHead time_head_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    reject("--time-head is \"{}\"; use motion, pool, lstm or bilstm", name);
  return static_cast<TimeHead>(found - kNames.begin());
}

Network with_time_head(const Network& network, TimeHead head, int classes) {
  // Side branches would need a label for each frame.
  const std::vector<bool> used = layers_in_use(network, false);
  Network layers;
  for (std::size_t index = 0; index < network.size(); ++index) {
    if (used[index]) layers.push_back(network[index]);
  }
  // Without a linear layer at its end, a network's own class scores are a frame's features.
  Layer scores = class_scores("time.fc", classes);
  std::string features = layers.back().name;
  if (layers.back().kind.as<LinearLayer>() != nullptr) {
    scores = layers.back();
    layers.pop_back();
    features = std::exchange(scores.inputs, {})[0];
  }
  layers.push_back({"time.flatten", FlattenLayer(), {features}});
  layers.push_back({kFramesLayer, FramesLayer()});
  if (head == TimeHead::motion) layers.push_back({"time.motion", MotionLayer()});
  if (head == TimeHead::pool) layers.push_back({"time.pool", GlobalAveragePoolLayer()});
  if (is_recurrent(head)) {
    // Features differ far less from frame to frame than from each other.
    layers.push_back({.name = "time.norm", .kind = BatchNormLayer(), .added = true});
    layers.push_back({.name = "time.lstm",
                      .kind = LstmLayer{.units = kUnits, .bidirectional = head == TimeHead::bilstm},
                      .added = true});
  }
  layers.push_back(std::move(scores));
  return connected(std::move(layers));
}

}  // namespace flatout::inline models

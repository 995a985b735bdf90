#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "nn/network.h"

namespace flatout::inline models {

// What joins the frames of a clip. Model files name these, so their layers must never change.
enum class TimeHead : std::uint8_t { motion, pool, lstm, bilstm };

std::string time_head_name(TimeHead head);
// Throws InputError for any other name.
TimeHead time_head_named(std::string_view name);
constexpr bool is_recurrent(TimeHead head) {
  return head == TimeHead::lstm || head == TimeHead::bilstm;
}

// What the names of a time head's layers start with, and the first of them.
constexpr std::string_view kTimeHeadPrefix = "time.";
constexpr const char* kFramesLayer = "time.frames";

// A connected network for images, turned into one for clips. Its layers run on each frame, and the
// head goes before the class scores.
Network with_time_head(const Network& network, TimeHead head, int classes);

}  // namespace flatout::inline models

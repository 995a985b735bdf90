#pragma once

#include <string>

#include "nn/forward_graph.h"

// A network cut in two after a layer whose output is all that the later layers read.
namespace flatout::inline engine {

// `forward.logits` becomes that layer's output.
void end_after(ForwardGraph& forward, const std::string& layer);
// `forward.pixels` becomes that layer's output, in fp32.
void start_after(ForwardGraph& forward, const std::string& layer);

// Each row of `forward.logits` is then followed by the features that they were made of.
void append_features(ForwardGraph& forward);

}  // namespace flatout::inline engine

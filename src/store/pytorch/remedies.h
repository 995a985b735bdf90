#pragma once

#include <string_view>

namespace flatout {

constexpr std::string_view kSaveWeightsAlone =
    "in PyTorch, save the weights alone with torch.save(model.state_dict(), FILE)";

}  // namespace flatout

#pragma once

#include <string_view>

namespace flatout::inline formats {

constexpr std::string_view kSaveWeightsAlone =
    "in PyTorch, save the weights alone with torch.save(model.state_dict(), FILE)";

}  // namespace flatout::inline formats

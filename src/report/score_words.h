#pragma once

#include <string>
#include <vector>

#include "flatout/score.h"

namespace flatout {

// With no more decimals than the number of images warrants.
std::string top1_percent(const Score& score);

// Such as "69.4% (95% interval 58.0% to 78.9%) on 72 images held out from photos".
std::string score_in_words(const Score& score);

// A sentence for each further thing that its reader must know. Like the above, they hold names,
// which are arbitrary bytes.
std::vector<std::string> remarks_on(const Score& score);

}  // namespace flatout

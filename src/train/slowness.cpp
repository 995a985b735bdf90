#include "train/slowness.h"

#include <fmt/core.h>

namespace flatout::inline training {

std::string slowness_hint(const TimeShares& shares, const TrainOptions& options) {
  constexpr double kLarge = 0.4;
  const auto line = [](double share, const char* cause, const std::string& fix) {
    return fmt::format(
        "Slow: about {:.0f}% of the time goes to {}; {}. `flatout doctor` predicts the gain",
        100 * share, cause, fix);
  };
  if (shares.validation > kLarge) {
    return line(shares.validation, "validation",
                options.val_every > 0 ? "raise --val-every"
                                      : "give --val-every more steps than an epoch has");
  }
  if (shares.data_wait > kLarge) {
    return line(shares.data_wait, "waiting for images",
                options.loading.cache == "off"
                    ? "leave out --cache off"
                    : "store them shrunken with `flatout data pack --shrink`");
  }
  if (shares.overhead > kLarge) {
    return line(shares.overhead, "what each step costs whatever its size",
                "raise --batch-size, or leave it out");
  }
  return "";
}

}  // namespace flatout::inline training

#include "options/device_name.h"

#include <algorithm>

#include "base/error.h"
#include "options/flag_values.h"

namespace flatout::inline options {

DeviceName::DeviceName(const std::string& text) : kind(text.substr(0, text.find(':'))) {
  bool known = text == "auto" || text == "cpu" || text == "cuda" || text == "reference";
  if (text.starts_with("cuda:")) {
    const std::vector<std::string> items = list_items(text.substr(kind.size() + 1));
    known = !items.empty() && std::ranges::all_of(items, [](const std::string& item) {
      return item.size() < 4 && item.find_first_not_of("0123456789") == std::string::npos;
    });
    for (std::size_t index = 0; known && index < items.size(); ++index) {
      const int card = std::stoi(items[index]);
      if (std::ranges::count(cards, card) > 0)
        reject("--device {} lists card {} twice; each takes one rank", text, card);
      cards.push_back(card);
    }
  }
  if (!known)
    reject("--device is \"{}\"; use auto, cpu, cuda, cuda:1, cuda:0,1 or reference", text);
}

}  // namespace flatout::inline options

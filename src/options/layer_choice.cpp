#include "options/layer_choice.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "options/flag_values.h"

namespace flatout::inline options {
namespace {

std::vector<std::size_t> matching(const Network& network, const std::string& pattern,
                                  const char* flag) {
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < network.size(); ++index) {
    const char* name = network[index].name.c_str();
    if (fnmatch(pattern.c_str(), name, 0) == 0 || fnmatch((pattern + ".*").c_str(), name, 0) == 0) {
      found.push_back(index);
    }
  }
  // The network's own names come first.
  if (found.empty() && (pattern == "head" || pattern == "backbone")) {
    for (std::size_t index = 0; index < network.size(); ++index) {
      if (network[index].in_head() == (pattern == "head")) found.push_back(index);
    }
  }
  if (found.empty()) {
    reject("--{}: \"{}\" matches no layer; `flatout summary` lists a network's layers", flag,
           pattern);
  }
  return found;
}

std::vector<std::size_t> picked(const Network& network, const std::string& pick, const char* flag) {
  const std::size_t dots = pick.find("..");
  if (dots == std::string::npos) return matching(network, pick, flag);
  const std::string from = pick.substr(0, dots);
  const std::string to = pick.substr(dots + 2);
  const std::size_t first = from.empty() ? 0 : matching(network, from, flag).front();
  const std::size_t last = to.empty() ? network.size() - 1 : matching(network, to, flag).back();
  if (last < first) reject("--{}: in \"{}\", {} comes before {}; swap them", flag, pick, to, from);
  std::vector<std::size_t> range;
  for (std::size_t index = first; index <= last; ++index) range.push_back(index);
  return range;
}

}  // namespace

std::set<std::string> frozen_layers(const Network& network, const std::string& picks) {
  std::set<std::string> frozen;
  if (picks == "none" && std::ranges::count(network, picks, &Layer::name) == 0) return frozen;
  for (const std::string& pick : list_items(picks)) {
    for (const std::size_t index : picked(network, pick, "freeze")) {
      frozen.insert(network[index].name);
    }
  }
  return frozen;
}

std::map<std::string, double> rate_factors(const Network& network, const std::string& picks) {
  std::vector<std::pair<std::vector<std::size_t>, double>> groups;
  for (const std::string& item : list_items(picks)) {
    const NamedNumber factor = parse_named_number(item, "lr-factor", "fc=5");
    groups.emplace_back(picked(network, factor.name, "lr-factor"), factor.number);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const auto& group) { return group.first.size(); });
  std::map<std::string, double> factors;
  for (const auto& [layers, factor] : groups) {
    for (const std::size_t index : layers) factors[network[index].name] = factor;
  }
  return factors;
}

}  // namespace flatout::inline options

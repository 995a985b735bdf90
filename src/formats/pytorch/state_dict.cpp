#include "formats/pytorch/state_dict.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <set>

#include "formats/damage.h"
#include "formats/pytorch/remedies.h"

namespace flatout::inline formats {
namespace {

using Kind = PickleValue::Kind;

constexpr int kMaxDepth = 8;
constexpr std::size_t kMaxTensors = 100'000;
// Containers can share their items, so the size of the pickle does not bound the search.
constexpr std::size_t kMaxEntries = 20'000'000;

constexpr auto kUsualKeys = std::to_array<std::string_view>(
    {"state_dict", "model", "model_state_dict", "model_state", "model_dict", "model_weights", "net",
     "net_state_dict", "network", "module", "weights", "params"});

// A container or module in the checkpoint, and the way to it.
struct Place {
  const PickleValue* value;
  const Place* parent = nullptr;
  const PickleValue* key = nullptr;  // null in a list
  std::size_t index = 0;
  int depth = 0;
  bool usual = false;  // it is nested, and only under usual keys
  std::size_t tensors = 0;
  bool has_arrays = false;  // tensors that are not scalars
  bool is_module = false;
};

// Calls visit(key, value) for the entries of a dict or a subclass of it.
template <class Visit>
void for_each_entry(const PickleValue& dict, const Visit& visit) {
  if (dict.kind != Kind::kDict && dict.kind != Kind::kObject) return;
  // Python 2 passes them to OrderedDict as a list of pairs.
  if (dict.kind == Kind::kObject && dict.callee->text == "OrderedDict") {
    for (const PickleValue* pair : (*dict.arguments)[0].items) visit((*pair)[0], (*pair)[1]);
  }
  for (std::size_t i = 0; i < dict.items.size(); i += 2) visit(*dict.items[i], *dict.items[i + 1]);
}

// Looks through the checkpoint breadth first, entering each container once.
class Survey {
 public:
  explicit Survey(const PickleValue& root) : places_{{&root}}, seen_{{&root, &places_[0]}} {
    for (std::size_t next = 0; next < places_.size(); ++next) examine(places_[next]);
  }

  template <class Test>
  std::vector<const Place*> where(const Test& test) const {
    std::vector<const Place*> found;
    for (const Place& place : places_) {
      if (test(place)) found.push_back(&place);
    }
    return found;
  }

 private:
  void examine(Place& place) {
    const PickleValue& container = *place.value;
    if (has_key(container, "param_groups")) return;  // an optimizer's state
    place.is_module = container.state != nullptr && has_key(*container.state, "_modules");
    for_each_entry(container, [&](const PickleValue& key, const PickleValue& value) {
      if (key.kind == Kind::kText && is_tensor(value)) {
        ++place.tensors;
        place.has_arrays |= !is_scalar_tensor(value);
      } else if (!key.text.ends_with("_extra_state")) {
        enter({.value = &value, .parent = &place, .key = &key});
      }
    });
    if (container.kind != Kind::kSequence) return;
    for (std::size_t index = 0; index < container.items.size(); ++index) {
      enter({.value = container.items[index], .parent = &place, .index = index});
    }
  }

  bool has_key(const PickleValue& dict, std::string_view wanted) {
    bool found = false;
    for_each_entry(dict, [&](const PickleValue& key, const PickleValue& /*value*/) {
      if (++entries_ > kMaxEntries) {
        throw Unusable(fmt::format("it exceeds the limit of {} entries", kMaxEntries),
                       kSaveWeightsAlone);
      }
      found |= key.is_text(wanted);
    });
    return found;
  }

  void enter(Place place) {
    const Kind kind = place.value->kind;
    if (kind != Kind::kDict && kind != Kind::kObject && kind != Kind::kSequence) return;
    place.depth = place.parent->depth + 1;
    if (place.depth > kMaxDepth) return;
    Place*& known = seen_[place.value];
    if (known == nullptr) known = &places_.emplace_back(place);
    // One dictionary may be saved under several keys.
    known->usual |= (place.depth == 1 || place.parent->usual) && place.key != nullptr &&
                    std::ranges::count(kUsualKeys, place.key->text) > 0;
  }

  std::deque<Place> places_;
  std::map<const PickleValue*, Place*> seen_;
  std::size_t entries_ = 0;
};

// As Python would index it.
std::string describe(const Place& innermost) {
  std::string path;
  for (const Place* place = &innermost; place->parent != nullptr; place = place->parent) {
    const PickleValue* key = place->key;
    if (key != nullptr && key->kind == Kind::kText) {
      path.insert(0, "[" + quote(key->text) + "]");
    } else {
      path.insert(0, fmt::format("[{}]", key != nullptr ? key->integer : place->index));
    }
  }
  return "checkpoint" + path;
}

std::string list_of(const std::vector<const Place*>& places) {
  constexpr std::size_t kMostListed = 5;
  std::string list = describe(*places[0]);
  for (std::size_t i = 1; i < std::min(places.size(), kMostListed); ++i) {
    list += ", " + describe(*places[i]);
  }
  return places.size() > kMostListed ? list + ", ..." : list;
}

[[noreturn]] void refuse_ambiguous(const std::vector<const Place*>& places) {
  throw Unusable(fmt::format("it is ambiguous which of {} sets of tensors is the model: {}",
                             places.size(), list_of(places)),
                 fmt::format("in PyTorch, save the one you want, as in torch.save({}, FILE)",
                             describe(*places[1])));
}

const Place& choose(const Survey& survey) {
  // From the surest sign to the weakest. Scalars come last, as scores are often saved as tensors.
  constexpr std::array<bool (*)(const Place&), 5> kSigns{
      [](const Place& place) { return place.usual && place.has_arrays; },
      [](const Place& place) { return place.usual && place.is_module; },
      [](const Place& place) { return place.has_arrays; },
      [](const Place& place) { return place.is_module; },
      [](const Place& place) { return place.tensors > 0; }};
  for (const auto sign : kSigns) {
    const auto places = survey.where(sign);
    if (places.empty()) continue;
    if (places[0]->is_module) {
      throw Unusable("it holds a whole pickled nn.Module, which is code as well as weights",
                     kSaveWeightsAlone);
    }
    if (places.size() > 1) refuse_ambiguous(places);
    return *places[0];
  }
  throw Unusable(fmt::format("it has no dictionary of named tensors within {} levels", kMaxDepth),
                 kSaveWeightsAlone);
}

// Empty unless another dictionary is large enough to be a model too, as a moving average is.
std::string explain_choice(const Survey& survey, const Place& chosen) {
  const auto rivals = survey.where([&](const Place& place) {
    return &place != &chosen && place.has_arrays && 2 * place.tensors >= chosen.tensors;
  });
  if (rivals.empty()) return "";
  return fmt::format(
      "using {}, not {}; for other weights, save them alone in PyTorch, as in torch.save({}, FILE)",
      describe(chosen), list_of(rivals), describe(*rivals[0]));
}

}  // namespace

StateDict find_state_dict(const PickleValue& root) {
  const Survey survey(root);
  const Place& chosen = choose(survey);
  std::vector<TensorView> views;
  std::set<std::string_view> names;
  for_each_entry(*chosen.value, [&](const PickleValue& key, const PickleValue& value) {
    if (key.kind != Kind::kText || !is_tensor(value)) return;
    if (views.size() == kMaxTensors) damaged("it exceeds the limit of {} tensors", kMaxTensors);
    views.push_back(parse_tensor(key.text, value));
    if (!names.insert(key.text).second) damaged("it has two tensors named {}", quote(key.text));
  });
  return {std::move(views), explain_choice(survey, chosen)};
}

}  // namespace flatout::inline formats

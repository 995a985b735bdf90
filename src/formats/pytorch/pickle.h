#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace flatout::inline formats {

// A description of a Python object. A class or function is only a name, and a call is only a
// record of what would be called with what.
struct PickleValue {
  enum class Kind : std::uint8_t {
    kOther,  // a float, a set, a huge integer: nothing that weights are made of
    kNone,
    kInteger,     // or a bool
    kText,        // or bytes, which Python 2 does not tell apart
    kGlobal,      // `text` in `module`
    kSequence,    // a tuple or list of `items`
    kDict,        // `items` has keys and values in turn
    kObject,      // `callee` applied to `arguments`, then given `items` and `state`
    kPersistent,  // stands for data outside the pickle, which `arguments` identifies
  };

  Kind kind = Kind::kOther;
  std::int64_t integer = 0;
  std::string_view text;
  std::string_view module;
  const PickleValue* callee = nullptr;
  const PickleValue* arguments = nullptr;
  const PickleValue* state = nullptr;
  std::vector<const PickleValue*> items;

  bool is_text(std::string_view wanted) const { return kind == Kind::kText && text == wanted; }
  // A kOther value if this is no sequence or is too short, so that look-ups can be chained.
  const PickleValue& operator[](std::size_t index) const;
};

// One pickle of protocol 2 to 5. It owns its values, which may form cycles, in a flat list, so
// neither reading nor freeing them recurses. Their text points into the bytes given.
class Pickle {
 public:
  // Reads from the front of `bytes` and removes what it read. Throws Unusable.
  explicit Pickle(std::string_view& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  const std::deque<PickleValue>& values() const { return values_; }

 private:
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace flatout::inline formats

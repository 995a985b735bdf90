// A pickle is a program for a stack machine. Python's `pickletools` module describes the opcodes.

#include "formats/pytorch/pickle.h"

#include <charconv>
#include <cstring>

#include "formats/damage.h"
#include "formats/pytorch/remedies.h"

namespace flatout::inline formats {
namespace {

using Kind = PickleValue::Kind;

// A tensor takes about 30 steps and 12 values. These keep the memory used under 500 MB.
constexpr std::size_t kMaxSteps = 10'000'000;
constexpr std::size_t kMaxValues = 2'000'000;

// The names that Python gives them.
// clang-format off
enum Opcode : std::uint8_t {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kPopMark = '1', kDup = '2',
  kBinBytes = 'B', kShortBinBytes = 'C', kBinFloat = 'G', kInt = 'I', kBinInt = 'J',
  kBinInt1 = 'K', kLong = 'L', kBinInt2 = 'M', kNone = 'N', kBinPersId = 'Q', kReduce = 'R',
  kBinString = 'T', kShortBinString = 'U', kBinUnicode = 'X', kEmptyList = ']', kAppend = 'a',
  kBuild = 'b', kGlobal = 'c', kAppends = 'e', kBinGet = 'h', kLongBinGet = 'j', kObj = 'o',
  kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's', kTuple = 't', kSetItems = 'u',
  kEmptyDict = '}', kProto = 0x80, kNewObj = 0x81, kExt1 = 0x82, kExt2 = 0x83, kExt4 = 0x84,
  kTuple1 = 0x85, kTuple2 = 0x86, kTuple3 = 0x87, kNewTrue = 0x88, kNewFalse = 0x89,
  kLong1 = 0x8a, kLong4 = 0x8b, kShortBinUnicode = 0x8c, kBinUnicode8 = 0x8d, kBinBytes8 = 0x8e,
  kEmptySet = 0x8f, kAddItems = 0x90, kFrozenSet = 0x91, kNewObjEx = 0x92, kStackGlobal = 0x93,
  kMemoize = 0x94, kFrame = 0x95, kByteArray8 = 0x96,
};
// clang-format on

[[noreturn]] void too_large(std::size_t limit, std::string_view what) {
  throw Unusable(fmt::format("its pickle exceeds the limit of {} {}", limit, what),
                 kSaveWeightsAlone);
}

class Interpreter {
 public:
  Interpreter(std::string_view& bytes, std::deque<PickleValue>& values)
      : bytes_(bytes), values_(values), other_(&values.emplace_back()) {}

  const PickleValue* run() {
    for (std::size_t steps = 0; steps < kMaxSteps; ++steps) {
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == kStop) return pop();
      if (!push_constant(opcode) && !build(opcode) && !rearrange(opcode)) {
        damaged("its pickle has the unknown opcode {:#04x}", static_cast<int>(opcode));
      }
    }
    too_large(kMaxSteps, "steps");
  }

 private:
  // Each of these three returns whether the opcode is of its group.
  // clang-format off
  bool push_constant(Opcode opcode) {
    switch (opcode) {
      case kNone: push({.kind = Kind::kNone}); break;
      case kNewFalse: push_integer(0); break;
      case kNewTrue: push_integer(1); break;
      case kBinInt1: push_integer(number(1)); break;
      case kBinInt2: push_integer(number(2)); break;
      case kBinInt: push_signed(take(4)); break;
      case kLong1: push_signed(take(number(1))); break;
      case kLong4: push_signed(take(number(4))); break;
      case kInt: case kLong: push_decimal(line()); break;
      case kShortBinString: case kShortBinBytes: case kShortBinUnicode: push_text(1); break;
      case kBinString: case kBinBytes: case kBinUnicode: push_text(4); break;
      case kBinBytes8: case kBinUnicode8: case kByteArray8: push_text(8); break;
      case kEmptySet: push_other(0); break;
      case kExt1: push_other(1); break;
      case kExt2: push_other(2); break;
      case kExt4: push_other(4); break;
      case kBinFloat: push_other(8); break;
      case kGlobal: push_global(); break;
      default: return false;
    }
    return true;
  }

  bool build(Opcode opcode) {
    switch (opcode) {
      case kEmptyDict: push({.kind = Kind::kDict}); break;
      case kEmptyList: case kEmptyTuple: push_sequence(0); break;
      case kTuple1: case kTuple2: case kTuple3: push_sequence(opcode - kTuple1 + 1); break;
      case kTuple: push_sequence(close_mark()); break;
      case kAppend: add_items(1, Kind::kSequence); break;
      case kAppends: add_items(close_mark(), Kind::kSequence); break;
      case kSetItem: add_items(2, Kind::kDict); break;
      case kSetItems: add_items(close_mark(), Kind::kDict); break;
      case kFrozenSet: pop_items(close_mark()); push_other(0); break;
      case kStackGlobal: push_stack_global(); break;
      case kBinPersId: push({.kind = Kind::kPersistent, .arguments = pop()}); break;
      case kReduce: case kNewObj: push_object(); break;
      case kNewObjEx: pop(); push_object(); break;
      case kObj: push_old_style_object(); break;
      case kBuild: set_state(); break;
      default: return false;
    }
    return true;
  }

  bool rearrange(Opcode opcode) {
    switch (opcode) {
      case kProto: take(1); break;
      case kFrame: take(8); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kPop: pop(); break;
      case kPopMark: case kAddItems: pop_items(close_mark()); break;
      case kDup: stack_.push_back(top()); break;
      case kBinPut: remember(number(1)); break;
      case kLongBinPut: remember(number(4)); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinGet: recall(number(1)); break;
      case kLongBinGet: recall(number(4)); break;
      default: return false;
    }
    return true;
  }
  // clang-format on

  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size()) damaged("it is cut off inside its pickle");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  std::uint64_t number(std::size_t width) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  std::string_view line() {
    const std::string_view text = take(bytes_.find('\n'));
    take(1);
    return text;
  }

  void push(PickleValue value) {
    if (values_.size() == kMaxValues) too_large(kMaxValues, "values");
    stack_.push_back(&values_.emplace_back(std::move(value)));
  }

  // These share one value, so that a long history of losses costs little.
  void push_other(std::size_t skipped_bytes) {
    take(skipped_bytes);
    stack_.push_back(other_);
  }

  void push_integer(std::int64_t value) { push({.kind = Kind::kInteger, .integer = value}); }

  void push_signed(std::string_view digits) {
    if (digits.size() > sizeof(std::int64_t)) return push_other(0);
    std::int64_t value = !digits.empty() && (digits.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, digits.data(), digits.size());
    push_integer(value);
  }

  // Python 2 writes integers of more than 32 bits as text.
  void push_decimal(std::string_view digits) {
    if (digits.ends_with('L')) digits.remove_suffix(1);
    std::int64_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (error != std::errc() || stop != end) return push_other(0);
    push_integer(value);
  }

  void push_text(std::size_t length_width) {
    push({.kind = Kind::kText, .text = take(number(length_width))});
  }

  void push_global() {
    const std::string_view module = line();
    push({.kind = Kind::kGlobal, .text = line(), .module = module});
  }

  void push_stack_global() {
    const auto parts = pop_items(2);
    push({.kind = Kind::kGlobal, .text = parts[1]->text, .module = parts[0]->text});
  }

  void push_sequence(std::size_t count) {
    push({.kind = Kind::kSequence, .items = pop_items(count)});
  }

  void push_object() {
    const auto parts = pop_items(2);
    push({.kind = Kind::kObject, .callee = parts[0], .arguments = parts[1]});
  }

  // Python 2 puts the class and its arguments after one mark.
  void push_old_style_object() {
    const std::size_t count = close_mark();
    if (count == 0) malformed();
    push_sequence(count - 1);
    push_object();
  }

  void set_state() {
    const PickleValue* state = pop();
    if (top()->kind != Kind::kObject) malformed();
    top()->state = state;
  }

  void add_items(std::size_t count, Kind container) {
    const auto items = pop_items(count);
    PickleValue& target = *top();
    if (target.kind != container && target.kind != Kind::kObject) malformed();
    if (container == Kind::kDict && count % 2 != 0) malformed();
    // An object keeps only keyed items, so that its list is always one of pairs.
    if (target.kind == Kind::kObject && container == Kind::kSequence) return;
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void remember(std::size_t slot) {
    if (slot >= kMaxValues) too_large(kMaxValues, "memo entries");
    if (slot >= memo_.size()) memo_.resize(slot + 1);
    memo_[slot] = top();
  }

  void recall(std::size_t slot) {
    if (slot >= memo_.size() || memo_[slot] == nullptr) malformed();
    stack_.push_back(memo_[slot]);
  }

  std::size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  // Returns the number of values above the mark.
  std::size_t close_mark() {
    if (marks_.empty()) malformed();
    const std::size_t count = above_mark();
    marks_.pop_back();
    return count;
  }

  PickleValue* top() const {
    if (above_mark() == 0) malformed();
    return stack_.back();
  }

  const PickleValue* pop() {
    const PickleValue* value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<const PickleValue*> pop_items(std::size_t count) {
    if (count > above_mark()) malformed();
    std::vector<const PickleValue*> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  [[noreturn]] static void malformed() { damaged("its pickle is malformed"); }

  std::string_view& bytes_;
  std::deque<PickleValue>& values_;
  PickleValue* other_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<PickleValue*> memo_;
};

}  // namespace

const PickleValue& PickleValue::operator[](std::size_t index) const {
  static const PickleValue kAbsent;
  return kind == Kind::kSequence && index < items.size() ? *items[index] : kAbsent;
}

Pickle::Pickle(std::string_view& bytes) : root_(Interpreter(bytes, values_).run()) {}

}  // namespace flatout::inline formats

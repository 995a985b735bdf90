#include "backend/communicator.h"

#include <deque>

#include "backend/backend.h"

namespace flatout::inline backend {
namespace {

Group::Number number_of(DType dtype) {
  return dtype == DType::f32 ? Group::Number::f32 : Group::Number::bf16;
}

class Direct final : public Communicator {
 public:
  explicit Direct(Group& group) : group_(group) {}

  void all_reduce(void* data, std::int64_t elements, DType dtype) override {
    const Parts parts = even_parts(elements, group_.size());
    reduce(data, parts, dtype,
           static_cast<std::byte*>(data) + parts[group_.rank()].begin * size_of(dtype));
    share(data, parts, size_of(dtype));
  }
  void reduce(const void* data, const Parts& parts, DType dtype, void* own) override {
    group_.start_reduce(data, parts, number_of(dtype), own);
  }
  void share(void* data, const Parts& parts, int element_bytes) override {
    group_.start_share(data, parts, element_bytes);
  }
  void join() override { group_.wait(); }

 private:
  Group& group_;
};

class Staged final : public Communicator {
 public:
  Staged(Backend& backend, Group& group) : backend_(backend), rank_(group.rank()), host_(group) {}

  void all_reduce(void* data, std::int64_t elements, DType dtype) override {
    const std::int64_t bytes = elements * size_of(dtype);
    std::byte* copy = stage(data, bytes, {0, bytes});
    host_.all_reduce(copy, elements, dtype);
    returns_.push_back({data, copy, bytes});
  }

  void reduce(const void* data, const Parts& parts, DType dtype, void* own) override {
    const std::int64_t bytes = parts.back().end * size_of(dtype);
    std::byte* copy = stage(data, bytes, {0, bytes});
    std::byte* sum = copy + parts[rank_].begin * size_of(dtype);
    host_.reduce(copy, parts, dtype, sum);
    returns_.push_back({own, sum, parts[rank_].size() * size_of(dtype)});
  }

  void share(void* data, const Parts& parts, int element_bytes) override {
    const std::int64_t bytes = parts.back().end * element_bytes;
    std::byte* copy =
        stage(data, bytes, {parts[rank_].begin * element_bytes, parts[rank_].end * element_bytes});
    host_.share(copy, parts, element_bytes);
    returns_.push_back({data, copy, bytes});
  }

  void join() override {
    host_.join();
    for (const Return& back : returns_) backend_.upload(back.device, back.host, back.bytes);
    returns_.clear();
  }

 private:
  struct Return {
    void* device;
    const void* host;
    std::int64_t bytes;
  };

  // Room for `bytes`, of which the `filled` ones come from the device.
  std::byte* stage(const void* device, std::int64_t bytes, Range filled) {
    if (returns_.size() == copies_.size()) copies_.emplace_back();
    std::vector<std::byte>& copy = copies_[returns_.size()];
    if (std::ssize(copy) < bytes) copy.resize(bytes);
    backend_.download(copy.data() + filled.begin,
                      static_cast<const std::byte*>(device) + filled.begin, filled.size());
    return copy.data();
  }

  Backend& backend_;
  int rank_;
  Direct host_;
  std::deque<std::vector<std::byte>> copies_;
  std::vector<Return> returns_;
};

}  // namespace

std::unique_ptr<Communicator> make_direct_communicator(Group& group) {
  return std::make_unique<Direct>(group);
}

std::unique_ptr<Communicator> make_staged_communicator(Backend& backend, Group& group) {
  return std::make_unique<Staged>(backend, group);
}

}  // namespace flatout::inline backend

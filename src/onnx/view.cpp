#include "onnx/view.h"

#include <algorithm>
#include <numeric>

#include "onnx/unsupported.h"

namespace flatout::inline onnx {
namespace {

constexpr const char* kTangled = "on a rearranged tensor";

// Takes the innermost loops, with so many steps in all, away from `runs`.
Runs take_innermost(Runs& runs, std::int64_t steps) {
  Runs taken;
  while (steps > 1) {
    Run& last = runs.back();
    const std::int64_t extent = std::min(steps, last.extent);
    require(steps % extent == 0 && last.extent % extent == 0, kTangled);
    taken.insert(taken.begin(), {extent, last.stride});
    steps /= extent;
    last = {last.extent / extent, last.stride * extent};
    if (last.extent == 1) runs.pop_back();
  }
  return taken;
}

}  // namespace

Runs merged(const Runs& runs) {
  Runs result;
  for (const Run& run : runs) {
    if (run.extent == 0) return {{0, 0}};
    if (run.extent == 1) continue;
    if (!result.empty() && result.back().stride == run.extent * run.stride) {
      result.back() = {result.back().extent * run.extent, run.stride};
    } else {
      result.push_back(run);
    }
  }
  return result;
}

std::int64_t count_of(const Shape& shape) {
  constexpr std::int64_t kMost = std::int64_t{1} << 56;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    require(extent >= 0 && extent <= kMost / count, "with an impossible shape");
    count *= std::max<std::int64_t>(extent, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

View::View(Shape shape, const Runs& runs, std::int64_t offset)
    : shape_(std::move(shape)), runs_(merged(runs)), offset_(offset) {}

View View::of_axes(const std::vector<Runs>& axes, std::int64_t offset) {
  Shape shape;
  Runs all;
  for (const Runs& runs : axes) {
    shape.push_back(1);
    for (const Run& run : runs) shape.back() *= run.extent;
    all.insert(all.end(), runs.begin(), runs.end());
  }
  return {shape, all, offset};
}

std::vector<Runs> View::axes() const {
  const bool is_empty = elements() == 0;
  std::vector<Runs> result(shape_.size());
  Runs left = runs_;
  for (std::int64_t index = rank() - 1; index >= 0; --index)
    result[index] = is_empty ? Runs{{shape_[index], 0}} : take_innermost(left, shape_[index]);
  return result;
}

std::int64_t View::axis(std::int64_t given) const {
  require(given >= -rank() && given < rank(), "along an axis that its input lacks");
  return given < 0 ? given + rank() : given;
}

View View::reshaped(const Shape& shape) const {
  require(count_of(shape) == elements(), "to a shape that does not fit");
  return {shape, runs_, offset_};
}

View View::transposed(const Shape& order) const {
  Shape unchanged(shape_.size());
  std::iota(unchanged.begin(), unchanged.end(), 0);
  require(std::is_permutation(order.begin(), order.end(), unchanged.begin(), unchanged.end()),
          "with an impossible order");
  const std::vector<Runs> before = axes();
  std::vector<Runs> after;
  for (const std::int64_t index : order) after.push_back(before[index]);
  return of_axes(after, offset_);
}

View View::sliced(std::int64_t axis, std::int64_t first, std::int64_t count,
                  std::int64_t step) const {
  if (count == shape_[axis] && step == 1) return *this;
  std::vector<Runs> all = axes();
  require(all[axis].size() <= 1, kTangled);
  const std::int64_t stride = all[axis].empty() ? 0 : all[axis][0].stride;
  all[axis] = {{count, stride * step}};
  return of_axes(all, offset_ + first * stride);
}

View View::expanded(const Shape& shape) const {
  require(broadcasts_to(shape_, shape), "with shapes that do not fit");
  std::vector<Runs> all = axes();
  all.insert(all.begin(), shape.size() - shape_.size(), Runs());
  for (std::size_t index = 0; index < shape.size(); ++index) {
    if (merged(all[index]).empty()) all[index] = {{shape[index], 0}};
  }
  return of_axes(all, offset_);
}

bool broadcasts_to(const Shape& part, const Shape& whole) {
  return part.size() <= whole.size() &&
         std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                    [](std::int64_t own, std::int64_t full) { return own == 1 || own == full; });
}

}  // namespace flatout::inline onnx

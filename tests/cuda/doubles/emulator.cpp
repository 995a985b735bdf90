#include "cuda/doubles/emulator.h"

#include <boost/context/fiber.hpp>
#include <vector>

#include "cuda/doubles/machine.h"

namespace flatout::doubles {
namespace {

namespace context = boost::context;

constexpr int kMostThreads = 1024;
constexpr std::size_t kStackBytes = 64 << 10;

struct ReusedStack {
  int thread;

  context::stack_context allocate() const {
    static std::vector<std::unique_ptr<char[]>> stacks(kMostThreads);
    if (!stacks[thread]) stacks[thread] = std::make_unique_for_overwrite<char[]>(kStackBytes);
    context::stack_context stack;
    stack.size = kStackBytes;
    stack.sp = stacks[thread].get() + kStackBytes;
    return stack;
  }
  void deallocate(context::stack_context& /*stack*/) const {}
};

context::fiber scheduler;
bool barriers_hold = true;

// Each round runs every thread to its next barrier. A thread that has returned counts as arrived.
void run_block(int threads, bool descending, const std::function<void()>& kernel) {
  std::vector<context::fiber> waiting(threads);
  for (bool first = true, any = true; any; first = false) {
    any = false;
    for (int turn = 0; turn < threads; ++turn) {
      const int thread = descending ? threads - 1 - turn : turn;
      context::fiber& fiber = waiting[thread];
      if (first) {
        fiber = context::fiber(std::allocator_arg, ReusedStack{thread}, [&](context::fiber&& back) {
          scheduler = std::move(back);
          kernel();
          return std::move(scheduler);
        });
      }
      if (!fiber) continue;
      threadIdx = {static_cast<unsigned>(thread), 0, 0};
      fiber = std::move(fiber).resume();
      any = any || fiber;
    }
  }
}

}  // namespace

void launch_emulated(dim3 blocks, int threads, cudaStream_t stream, std::function<void()> kernel) {
  require(blocks.x > 0 && blocks.y > 0 && blocks.y <= 65535 && blocks.z == 1, "the grid is legal",
          "CUDA Programming Guide, Technical Specifications");
  require(threads > 0 && threads <= kMostThreads, "the block is legal",
          "CUDA Programming Guide, Technical Specifications");
  count("kernel launches");
  enqueue(stream, [=, kernel = std::move(kernel)] {
    const bool descending = knob("descending") != 0;
    barriers_hold = knob("no_barriers") == 0;
    gridDim = blocks;
    for (unsigned turn = 0, all = blocks.x * blocks.y; turn < all; ++turn) {
      const unsigned block = descending ? all - 1 - turn : turn;
      blockIdx = {block % blocks.x, block / blocks.x, 0};
      run_block(threads, descending, kernel);
    }
  });
}

}  // namespace flatout::doubles

void __syncthreads() {  // NOLINT(readability-identifier-naming)
  using flatout::doubles::scheduler;
  if (flatout::doubles::barriers_hold) scheduler = std::move(scheduler).resume();
}

// A round holds each warp together too, provided that its kernel has no barrier of its own.
float __shfl_xor_sync(unsigned /*mask*/, float value,
                      int distance) {  // NOLINT(readability-identifier-naming)
  static float offered[flatout::doubles::kMostThreads];
  offered[threadIdx.x] = value;
  __syncthreads();
  const float taken = offered[threadIdx.x ^ distance];
  __syncthreads();
  return taken;
}

// Each step is one cuBLAS product with the hidden weight, and one kernel for the cell.

#include "backend/cuda/kernels/common.cuh"
#include "ops/lstm.h"

namespace flatout::cuda {
namespace {

struct Cell {
  const StepValues* values;
  std::int64_t steps;
  std::int64_t units;
  std::int64_t step;
  bool whole_sequence;
  const float* product;  // of this step; not read in the one that comes first
  float* carried;        // the cell, or its gradient, in fp32 from step to step
  void* gates;
  void* cells;
  void* y;  // or dy

  const void* projected = nullptr;
  const float* bias = nullptr;
  void* previous = nullptr;
  void* dgates = nullptr;
};

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }

template <class T>
__global__ void advance_cell(Cell work) {
  const std::int64_t units = work.units;
  for (std::int64_t i = first_item(); i < work.values->samples * units; i += item_stride()) {
    const std::int64_t sample = i / units;
    const std::int64_t unit = i % units;
    const std::int64_t row = sample * work.steps + work.step;
    float gates[kLstmGates];
#pragma unroll
    for (int gate = 0; gate < kLstmGates; ++gate) {
      const std::int64_t g = gate * units + unit;
      const float sum = load<T>(work.projected, row * kLstmGates * units + g) + work.bias[g] +
                        (work.step > 0 ? work.product[sample * kLstmGates * units + g] : 0);
      gates[gate] = gate == kCandidate ? tanhf(sum) : sigmoid(sum);
      store<T>(work.gates, row * kLstmGates * units + g, gates[gate]);
    }
    const float cell = gates[kInputGate] * gates[kCandidate] +
                       (work.step > 0 ? gates[kForgetGate] * work.carried[i] : 0);
    const float hidden = gates[kOutputGate] * tanhf(cell);
    work.carried[i] = cell;
    store<T>(work.cells, row * units + unit, cell);
    store<T>(work.y, work.whole_sequence ? row * units + unit : i, hidden);
    if (work.step == 0) store<T>(work.previous, row * units + unit, 0);
    if (work.step + 1 < work.steps) store<T>(work.previous, (row + 1) * units + unit, hidden);
  }
}

template <class T>
__global__ void rewind_cell(Cell work) {
  const std::int64_t units = work.units;
  const bool last = work.step + 1 == work.steps;
  for (std::int64_t i = first_item(); i < work.values->samples * units; i += item_stride()) {
    const std::int64_t unit = i % units;
    const std::int64_t row = i / units * work.steps + work.step;
    const auto place = [&](int gate) { return (row * kLstmGates + gate) * units + unit; };
    const float input = load<T>(work.gates, place(kInputGate));
    const float forget = load<T>(work.gates, place(kForgetGate));
    const float candidate = load<T>(work.gates, place(kCandidate));
    const float output = load<T>(work.gates, place(kOutputGate));
    float dhidden = last ? 0 : work.product[i];
    if (work.whole_sequence || last)
      dhidden += load<T>(work.y, work.whole_sequence ? row * units + unit : i);
    const float squashed = tanhf(load<T>(work.cells, row * units + unit));
    const float old_cell = work.step > 0 ? load<T>(work.cells, (row - 1) * units + unit) : 0;
    const float dcell = (last ? 0 : work.carried[i]) + dhidden * output * (1 - squashed * squashed);
    store<T>(work.dgates, place(kInputGate), dcell * candidate * input * (1 - input));
    store<T>(work.dgates, place(kForgetGate), dcell * old_cell * forget * (1 - forget));
    store<T>(work.dgates, place(kCandidate), dcell * input * (1 - candidate * candidate));
    store<T>(work.dgates, place(kOutputGate), dhidden * squashed * output * (1 - output));
    work.carried[i] = dcell * forget;
  }
}

// The sizes of a layer, and its scratch: the product, and then what is carried.
struct Layer {
  DType dtype;
  std::int64_t rows;
  std::int64_t steps;
  std::int64_t units;

  explicit Layer(const TensorType& cells)
      : dtype(cells.dtype),
        rows(cells.shape[0]),
        steps(cells.sample_pixels()),
        units(cells.channels()) {}

  std::int64_t scratch_bytes() const {
    return (kLstmGates + 1) * rows * units * std::int64_t{sizeof(float)};
  }

  Cell cell(const KernelArgs& args, bool whole_sequence, void* gates, void* cells, void* y) const {
    auto* product = static_cast<float*>(args.scratch);
    return {
        args.step, steps, units, 0, whole_sequence, product, product + kLstmGates * rows * units,
        gates,     cells, y};
  }

  // One step's rows out of a tensor that has `width` for each step.
  Matrix rows_at(const void* tensor, std::int64_t step, std::int64_t width) const {
    return {static_cast<const std::byte*>(tensor) + step * width * size_of(dtype), dtype,
            steps * width};
  }
};

Kernel lstm(const Lstm& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  const Layer layer(node.outputs[Lstm::kCells]);
  const auto kernel = FLATOUT_TYPES(advance_cell)[type_index(layer.dtype)];
  const auto enqueue = [=, &gpu, &blas, tf32 = gpu.tf32](const KernelArgs& args) {
    const std::int64_t width = kLstmGates * layer.units;
    Cell work = layer.cell(args, op.whole_sequence, args.out(Lstm::kGates), args.out(Lstm::kCells),
                           args.out(Lstm::kY));
    work.projected = args.in(Lstm::kProjected);
    work.bias = args.in(Lstm::kBias);
    work.previous = args.out(Lstm::kPrevious);
    for (; work.step < layer.steps; ++work.step) {
      if (work.step > 0) {
        blas.multiply(layer.rows_at(work.previous, work.step, layer.units),
                      {args.in(Lstm::kWeight), layer.dtype, layer.units, true},
                      {work.product, DType::f32, width}, layer.rows, width, layer.units, tf32);
      }
      launch(gpu, kernel, blocks_for(gpu, layer.rows * layer.units), work);
    }
  };
  return {enqueue, layer.scratch_bytes()};
}

Kernel lstm_grad(const LstmGrad& op, const Signature& node, Gpu& gpu, const Blas& blas) {
  const Layer layer(node.inputs[LstmGrad::kCells]);
  const auto kernel = FLATOUT_TYPES(rewind_cell)[type_index(layer.dtype)];
  const auto enqueue = [=, &gpu, &blas, tf32 = gpu.tf32](const KernelArgs& args) {
    const std::int64_t width = kLstmGates * layer.units;
    Cell work = layer.cell(args, op.whole_sequence, args.inputs[LstmGrad::kGates],
                           args.inputs[LstmGrad::kCells], args.inputs[LstmGrad::kDy]);
    work.dgates = args.out(0);
    for (work.step = layer.steps - 1; work.step >= 0; --work.step) {
      if (work.step + 1 < layer.steps) {
        blas.multiply(layer.rows_at(work.dgates, work.step + 1, width),
                      {args.in(LstmGrad::kWeight), layer.dtype, layer.units},
                      {work.product, DType::f32, layer.units}, layer.rows, layer.units, width,
                      tf32);
      }
      launch(gpu, kernel, blocks_for(gpu, layer.rows * layer.units), work);
    }
  };
  return {enqueue, layer.scratch_bytes()};
}

}  // namespace

void add_lstm_kernels(KernelTable& table, Gpu& gpu, const Blas& blas) {
  add_kernel(table, lstm, gpu, blas);
  add_kernel(table, lstm_grad, gpu, blas);
}

}  // namespace flatout::cuda

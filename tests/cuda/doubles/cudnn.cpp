// Descriptors, heuristics and plans are the real cuDNN's, made for a described card in place of a
// handle. Only execution is pretended.

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cuda/doubles/cudnn_shadow.h"
#include "cuda/doubles/machine.h"

struct cudnnContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
};

#define FLATOUT_REAL(name) reinterpret_cast<decltype(&::name)>(real_symbol(#name))

namespace flatout::doubles {
namespace {

using Handle = cudnnBackendDescriptor_t;
using Name = cudnnBackendAttributeName_t;
using Type = cudnnBackendAttributeType_t;

void* real_symbol(const char* name) {
  static void* const kLibrary =
      dlopen(fmt::format("libcudnn.so.{}", CUDNN_MAJOR).c_str(), RTLD_NOW);
  model_only(kLibrary != nullptr, "a machine that has the real cuDNN");
  static auto& known = *new std::map<const char*, void*>;
  void*& symbol = known[name];
  return symbol != nullptr ? symbol : symbol = dlsym(kLibrary, name);
}

std::map<Handle, std::shared_ptr<Shadow>>& shadows() {
  static auto& shadows = *new std::map<Handle, std::shared_ptr<Shadow>>;
  return shadows;
}

std::string profile_of(int capability) {
  struct Card {
    int processors, shared_memory, reserved, blocks, threads;
  };
  const std::map<int, Card> cards{
      {75, {40, 65536, 0, 16, 1024}},      {80, {108, 166912, 1024, 32, 2048}},
      {86, {82, 101376, 1024, 16, 1536}},  {89, {128, 101376, 1024, 16, 1536}},
      {90, {132, 232448, 1024, 32, 2048}}, {100, {148, 232448, 1024, 32, 2048}},
      {120, {170, 101376, 1024, 16, 1536}}};
  const Card& card = cards.at(capability);
  return fmt::format(
      R"({{"deviceVer":{}0,"multiProcessorCount":{},"maxSharedMemoryPerBlockOptin":{},)"
      R"("reservedSharedMemoryPerBlock":{},"maxCtasPerSM":{},"maxThreadsPerSM":{},"warpSize":32,)"
      R"("maxSharedMemoryPerBlock":49152,"maxRegistersPerSM":65536,"regsPerBlock":65536,)"
      R"("maxThreadsPerBlock":1024,"maxBlockSize":[1024,1024,64],"maxGridSize":[2147483647,65535,65535],)"
      R"("totalGlobalMem":17179869184,"smClockRateKHz":1500000,"memClockRateKHz":1500000,)"
      R"("l2CacheSize":41943040,"supportCoopLaunch":1,"pciDeviceId":0,"isTccDriver":0,"cudaDeviceId":0,)"
      R"("driverVer":13000,"deviceName":"described"}})",
      capability, card.processors, card.shared_memory, card.reserved, card.blocks, card.threads);
}

Handle described_card() {
  static auto& cards = *new std::map<int, Handle>;
  Handle& card = cards[knob("capability", 80)];
  if (card != nullptr) return card;
  const std::string profile = profile_of(knob("capability", 80));
  FLATOUT_REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card);
  FLATOUT_REAL(cudnnBackendSetAttribute)
  (card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(profile),
   profile.c_str());
  model_only(FLATOUT_REAL(cudnnBackendFinalize)(card) == CUDNN_STATUS_SUCCESS,
             "a cuDNN that takes this card's description");
  return card;
}

cudnnStatus_t create(cudnnBackendDescriptorType_t type, Handle* handle) {
  const cudnnStatus_t status = FLATOUT_REAL(cudnnBackendCreateDescriptor)(type, handle);
  shadows()[*handle] = std::make_shared<Shadow>(Shadow{type});
  shadows()[*handle]->handle = *handle;
  return status;
}

cudnnStatus_t destroy(Handle handle) {
  shadows().erase(handle);
  return FLATOUT_REAL(cudnnBackendDestroyDescriptor)(handle);
}

cudnnStatus_t set(Handle handle, Name name, Type type, std::int64_t count, const void* values) {
  Shadow& shadow = *shadows().at(handle);
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    for (std::int64_t i = 0; i < count; ++i)
      shadow.links[name].push_back(shadows().at(static_cast<const Handle*>(values)[i]));
  } else {
    const bool wide =
        type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
    const auto* bytes = static_cast<const std::byte*>(values);
    shadow.values[name].assign(bytes, bytes + count * (wide                         ? 8
                                                       : type == CUDNN_TYPE_BOOLEAN ? 1
                                                                                    : 4));
  }
  if (type == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
  return FLATOUT_REAL(cudnnBackendSetAttribute)(handle, name, type, count, values);
}

cudnnStatus_t get(Handle handle, Name name, Type type, std::int64_t most, std::int64_t* count,
                  void* values) {
  for (std::int64_t i = 0; name == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < most; ++i) {
    shadows().at(static_cast<Handle*>(values)[i])->heuristics = shadows().at(handle);
    shadows().at(static_cast<Handle*>(values)[i])->place = static_cast<int>(i);
  }
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && shadows().at(handle)->unloaded) {
    *count = 1;
    *static_cast<std::int64_t*>(values) = 0;
    return CUDNN_STATUS_SUCCESS;
  }
  // With this knob, each engine wants more than the one before.
  const bool of_plan = name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE;
  if ((of_plan || name == CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE) && knob("growing_workspace") != 0) {
    const Shadow& own = *shadows().at(handle);
    *count = 1;
    *static_cast<std::int64_t*>(values) =
        (of_plan ? own.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) : own).place << 20;
    return CUDNN_STATUS_SUCCESS;
  }
  return FLATOUT_REAL(cudnnBackendGetAttribute)(handle, name, type, most, count, values);
}

const Shadow& graph_of(const Shadow& plan) {
  return plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
      .heuristics->link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
}

bool is_fused(const Shadow& plan) {
  return graph_of(plan).links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size() > 1;
}

bool has_note(const Shadow& plan, Name name, Type type, int note) {
  Handle engine = nullptr;
  std::int64_t count = 0;
  std::array<int, 32> notes{};
  FLATOUT_REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  get(plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).handle, CUDNN_ATTR_ENGINECFG_ENGINE,
      CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
  get(engine, name, type, notes.size(), &count, notes.data());
  FLATOUT_REAL(cudnnBackendDestroyDescriptor)(engine);
  return std::count(notes.begin(), notes.begin() + count, note) > 0;
}

// The real one compiles for a second, and needs a driver. With the knob "stub_driver" the toolkit's
// stub stands in for that; otherwise it is refused.
bool compiles(const Shadow& plan) {
  return has_note(plan, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                  CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

cudnnStatus_t finalize(Handle handle) {
  Shadow& shadow = *shadows().at(handle);
  const bool is_plan = shadow.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  if (is_plan) {
    require(shadow.values.contains(CUDNN_ATTR_EXECUTION_PLAN_HANDLE) &&
                graph_of(shadow).values.contains(CUDNN_ATTR_OPERATIONGRAPH_HANDLE),
            "plans and graphs have the handle",
            "cuDNN Backend API, the attributes of operation graphs and execution plans");
    if (is_fused(shadow) && knob("no_fused_plans") != 0) return CUDNN_STATUS_NOT_SUPPORTED;
    if (compiles(shadow) && knob("stub_driver") == 0) return CUDNN_STATUS_NOT_SUPPORTED;
  }
  if (is_plan || shadow.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
    Handle card = described_card();
    FLATOUT_REAL(cudnnBackendSetAttribute)
    (handle, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &card);
  }
  const cudnnStatus_t status = FLATOUT_REAL(cudnnBackendFinalize)(handle);
  if (is_plan && status == CUDNN_STATUS_SUCCESS) count("plans");
  // The stub lets cuDNN get as far as loading what it has compiled.
  shadow.unloaded = is_plan && status == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER;
  return shadow.unloaded ? CUDNN_STATUS_SUCCESS : status;
}

cudnnStatus_t execute(cudnnHandle_t handle, Handle plan, Handle pack) {
  if (is_fused(*shadows().at(plan)) && knob("no_fused_runs") != 0)
    return CUDNN_STATUS_EXECUTION_FAILED;
  Shadow& tensors = *shadows().at(pack);
  std::int64_t bytes = 0;
  std::int64_t found = 0;
  require(get(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &found,
              &bytes) == CUDNN_STATUS_SUCCESS,
          "the plan is finalised", "cuDNN Backend API, cudnnBackendExecute");
  void* workspace = tensors.list<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)[0];
  require_device_memory(workspace, bytes);
  count("convolutions");
  const bool tensor_cores = has_note(*shadows().at(plan), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                     CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  // Timing repeats the same work on the same tensors.
  const bool repeats = std::exchange(tensors.executed, true);
  enqueue(handle->stream,
          [=, run = interpret(graph_of(*shadows().at(plan)), tensors, tensor_cores)] {
            if (bytes > 0) std::memset(workspace, 0xff, std::min<std::int64_t>(bytes, 1 << 20));
            if (!repeats) run();
          });
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

Symbols cudnn_symbols() {
  return {FLATOUT_DOUBLE(cudnnGetVersion, [] { return FLATOUT_REAL(cudnnGetVersion)(); }),
          FLATOUT_DOUBLE(cudnnGetLastErrorString,
                         [](char* text, std::size_t size) {
                           FLATOUT_REAL(cudnnGetLastErrorString)(text, size);
                         }),
          FLATOUT_DOUBLE(cudnnCreate,
                         [](cudnnHandle_t* handle) {
                           *handle = new cudnnContext;
                           return CUDNN_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cudnnDestroy,
                         [](cudnnHandle_t handle) {
                           delete handle;
                           return CUDNN_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cudnnSetStream,
                         [](cudnnHandle_t handle, cudaStream_t stream) {
                           handle->stream = stream;
                           return CUDNN_STATUS_SUCCESS;
                         }),
          FLATOUT_DOUBLE(cudnnBackendCreateDescriptor, create),
          FLATOUT_DOUBLE(cudnnBackendDestroyDescriptor, destroy),
          FLATOUT_DOUBLE(cudnnBackendSetAttribute, set),
          FLATOUT_DOUBLE(cudnnBackendGetAttribute, get),
          FLATOUT_DOUBLE(cudnnBackendFinalize, finalize),
          FLATOUT_DOUBLE(cudnnBackendExecute, execute)};
}

}  // namespace flatout::doubles

#include "engine/fastest_form.h"

#include <fmt/core.h>

#include <cmath>

namespace flatout::inline engine {
namespace {

// The values make no difference to the time, so all stay zero.
double seconds_of(const ModelSpec& spec, int batch_size, Device& device) {
  Backend& backend = device.backend();
  Program program(build_inference_graph(spec, batch_size, device.target()).graph, backend);
  if (program.arena_bytes() + State::bytes_for(program.graph()) > device.memory()) return HUGE_VAL;
  const State state(backend, program.graph());
  program.bind(state, backend.allocate(program.arena_bytes()));
  program.set_step({batch_size});
  program.run(Phase::prepare);
  // The first run chooses engines, and the second is captured.
  double best = HUGE_VAL;
  for (int run = 0; run < 4; ++run)
    best = std::min(best, backend.time([&] { program.run(Phase::compute); }));
  return best;
}

}  // namespace

ModelSpec fastest_form(const ModelSpec& spec, int batch_size, Device& device) {
  // So that noise in the times seldom changes the choice.
  constexpr double kClearly = 1.2;
  if (spec.quantization.int8_layers.empty() || device.backend().is_host()) return spec;
  ModelSpec in_floats = spec;
  in_floats.quantization.int8_layers.clear();
  in_floats.quantization.grids.clear();
  const bool int8 = device.group().broadcast(kClearly * seconds_of(spec, batch_size, device) <
                                             seconds_of(in_floats, batch_size, device));
  const std::string& precision = device.options().precision;
  device.context().observer.note(
      int8 ? fmt::format("The model computes in int8, which is faster here than {}", precision)
           : fmt::format("The model computes in {}, as int8 gains no speed on this GPU; its "
                         "weights stay rounded, but its activations are not",
                         precision));
  return int8 ? spec : in_floats;
}

}  // namespace flatout::inline engine

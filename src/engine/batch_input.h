#pragma once

#include "data/loader.h"
#include "runtime/program.h"

namespace flatout::inline engine {

// Enqueues some rows of a batch into a program's input. Without pixels, the input stays as it is.
inline void write_pixels(Program& program, ValueId input, const Batch& batch, Range rows) {
  if (batch.pixels != nullptr && std::ssize(batch.deferred) < batch.size) {
    const TensorType& type = program.graph().type(input);
    const std::int64_t frames = type.shape[0] / program.graph().samples;
    program.write(input, batch.pixels + rows.begin * frames * type.sample_bytes(),
                  rows.size() * frames);
  }
  if (!batch.deferred.empty()) batch.images->draw(batch.deferred, rows, program.address(input));
}

}  // namespace flatout::inline engine

#pragma once

#include "data/loader.h"
#include "runtime/program.h"

namespace flatout::inline engine {

// Enqueues some rows of a batch into a program's input. Without pixels, the input stays as it is.
inline void write_pixels(Program& program, ValueId input, const Batch& batch, Range rows) {
  if (batch.pixels != nullptr && std::ssize(batch.deferred) < batch.size) {
    program.write(input, batch.pixels + rows.begin * program.graph().type(input).sample_bytes(),
                  rows.size());
  }
  if (!batch.deferred.empty()) batch.images->draw(batch.deferred, rows, program.address(input));
}

}  // namespace flatout::inline engine

// What becomes of a model's variables when it is written.
#pragma once

#include "formats/formats.h"

namespace tercel::formats::writing {

// Takes out of the graphs the variables on which no output depends, however many runs later.
void drop_idle_state(std::vector<Entry>& graphs);

// Each variable becomes an ordinary input `state_N`, and an output `next_state_N`.
void expose_state(Entry& entry);

// Each run starts from the variables' first values.
void forget_state(Entry& entry, const std::vector<Tensor>& initial_state);

}  // namespace tercel::formats::writing

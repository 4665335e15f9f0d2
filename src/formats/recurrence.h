// Recurrent layers that ir::Recurrent doesn't cover, spelled out step by step.
#pragma once

#include <functional>

#include "ir/nested.h"

namespace tercel::formats {

// Builds one step, from that step's part of each sequence and the state. Returns its result, then the next state.
using BuildStep = std::function<ir::ValueIds(ir::Nested& step, const ir::ValueIds& items, const ir::ValueIds& state)>;

// Goes along the first axis of the sequences. Like ir::Recurrent, returns the steps' results in the order of the
// sequences, then the last state. A single step needs no loop.
ir::ValueIds add_recurrence(ir::Builder& b, const ir::ValueIds& sequences, const ir::ValueIds& initial, bool reverse,
                            const BuildStep& build_step);

// x with its first axis reversed.
ir::ValueId reversed_steps(ir::Builder& b, ir::ValueId x);

// The `count` equal parts of x's last axis, which are `size` long.
ir::ValueIds split_gates(ir::Builder& b, ir::ValueId x, int count, int64_t size);

}  // namespace tercel::formats

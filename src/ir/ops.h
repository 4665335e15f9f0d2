// The common operators of the IR. Those that few places need have headers of their own.
#pragma once

#include "ir/ops/elementwise.h"
#include "ir/ops/expect.h"
#include "ir/ops/gather.h"
#include "ir/ops/linear.h"
#include "ir/ops/movement.h"
#include "ir/ops/normalize.h"
#include "ir/ops/pool.h"
#include "ir/ops/quantized.h"
#include "ir/ops/reduce.h"
#include "ir/ops/resize.h"
#include "ir/ops/shape.h"

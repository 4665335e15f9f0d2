// The whole C++ API. That for C is in tercel/c.h.
#pragma once

#include "tercel/custom.h"
#include "tercel/error.h"
#include "tercel/limits.h"
#include "tercel/model.h"
#include "tercel/session.h"
#include "tercel/tensor.h"

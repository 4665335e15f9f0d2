// The whole public API.
#pragma once

#include "tercel/error.h"
#include "tercel/model.h"
#include "tercel/session.h"
#include "tercel/tensor.h"

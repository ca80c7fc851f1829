/* How a step of an injection ended. Both failures set a GError, which gives only the cause. */
#pragma once

#include "base/error.h"

enum outcome {
    OUTCOME_REFUSED,
    OUTCOME_DONE,
    OUTCOME_NOT_NOW, /* another moment, or another thread, may do */
};

#define refuse(error, ...) (fail(error, __VA_ARGS__), OUTCOME_REFUSED)
#define postpone(error, ...) (fail(error, __VA_ARGS__), OUTCOME_NOT_NOW)

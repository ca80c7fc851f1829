/* The labels that need no runtime: the main stack, the stacks of waiting threads, and the
 * zero-filled ends of modules, which the maps show as anonymous. */
#pragma once

#include "runtime/survey.h"

/* Call it after the runtimes, whose labels are more exact. modules holds struct loaded_module. */
void landmarks_survey(struct survey *survey, const GArray *modules);

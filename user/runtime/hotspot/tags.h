/* The names of NMT's categories, which differ from one JDK to the next. */
#pragma once

#include "target/module.h"

#define MAX_TAGS 64

/* Returns a new array of names by tag, from the file alone. It is empty for a stripped library. */
GPtrArray *tags_read(struct module *library);

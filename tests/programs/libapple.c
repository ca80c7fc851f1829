#include "plugin.h"

DEFINE_PLUGIN(apple_leak, 200, 1001)

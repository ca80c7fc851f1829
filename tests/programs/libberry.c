#include "plugin.h"

DEFINE_PLUGIN(berry_leak, 600, 2002)

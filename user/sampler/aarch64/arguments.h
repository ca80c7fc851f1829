/* A function's arguments, as a USDT note names them. */
#pragma once

#define FIRST_ARGUMENT "8@x0"
#define THREE_ARGUMENTS "8@x0 8@x1 8@x2"

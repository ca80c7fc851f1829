/* A function's arguments, as a USDT note names them. */
#pragma once

#define FIRST_ARGUMENT "8@%rdi"
#define THREE_ARGUMENTS "8@%rdi 8@%rsi 8@%rdx"

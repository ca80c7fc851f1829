/* Files, lines and inlined functions, from DWARF. */
#pragma once

#include "symbols/addresses.h"
#include "symbols/reader/reader.h"

/* Replies with the frames of each address that the DWARF covers. The outermost keeps its name from
 * functions[i], if that has one, since DWARF knows a function only by its internal name. */
void dwarf_frames_reply(const struct debug_files *files, struct addresses addresses,
                        char *const *functions);

/* Opens the DWARF of a file, at no more cost than names and lines need. */
#pragma once

#include <elfutils/libdw.h>

/* NULL if there is none, or if it was refused, which is said in the reply. It is never closed: the
 * reader's exit does that. The file is mapped, so truncating it kills the reader. */
Dwarf *dwarf_file_open(int fd);

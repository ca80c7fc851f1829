/* C++ and Rust names as their authors wrote them, without parameters, return types or hashes. */
#pragma once

/* Returns a new string, or NULL if the name is not mangled or is damaged. A name too long to read
 * is cut and ends in "...". libiberty never returns from some crafted names: set a time limit. */
char *demangle(const char *name);

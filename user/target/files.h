/* Opening and reading files at paths that someone else controls. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes over an O_PATH descriptor, or -1, and opens its file for reading if that is a regular file
 * of stored bytes. -1 with errno on failure. */
int file_reopen(int handle);
/* The same for a path that resolves, with every link on it, as if the directory were the root. */
int file_open_in_root(int root, const char *path);

/* Reads all of the range or fails. */
bool file_read(int fd, uint64_t offset, void *buffer, size_t size);

/* Takes over a descriptor, or -1, and returns its text as a new string; NULL on failure. */
char *file_read_all(int taken);

/* Closes a descriptor unless it is -1, and keeps errno. */
void file_close(int *fd);
#define autoclose __attribute__((cleanup(file_close)))

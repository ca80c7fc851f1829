/* What the fuzz targets share. Each aborts if a parser breaks a promise of its header. */
#pragma once

#include "target/files.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline int fuzz_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    g_assert_true(pwrite(fd, data, size, 0) == (ssize_t)size);
    return fd;
}

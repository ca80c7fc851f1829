/* Helpers for the tests of finding allocators and placing their probes. */
#pragma once

#include "allocators/allocators.h"

#include <asm/ptrace.h>

#define SYSTEM_LIBRARY(name) "/usr/lib/x86_64-linux-gnu/" name
#define ALLOCATOR_FIXTURE(name) BUILD_DIR "/tests/programs/allocators/" name
#define REGISTER(name) (offsetof(struct pt_regs, name) / sizeof(uint64_t))

/* As allocators_find(), after checking what must hold of any result. */
GPtrArray *allocators_in(const char *path, const struct allocator_search *search);
void assert_sound_points(const GPtrArray *allocators);

/* 0 if the allocator's module has no such symbol. */
uint64_t address_of(const struct allocator *allocator, const char *symbol);
/* The probe at an offset from a symbol that must exist, or NULL. */
const struct probe_point *point_at(const struct allocator *allocator, const char *symbol,
                                   uint64_t offset);
/* The probe that starts a call of the function, or NULL. */
const struct probe_point *entrance_of(const struct allocator *allocator, const char *function);

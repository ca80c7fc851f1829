/* A cmocka set-up and tear-down that run a test in an empty directory of its own. */
#pragma once

int scratch_enter(void **state);
int scratch_leave(void **state);

/* Writes a file there, and the directories above it. */
void scratch_write(const char *path, const char *text);

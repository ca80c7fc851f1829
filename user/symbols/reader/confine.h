/* Limits on a process that is about to parse hostile files. */
#pragma once

/* From here on the process is nobody, can open no file, and has bounded memory. */
void confine(void);

/* Kills the process once it has used this much more CPU time, unless called again before. */
void confine_time(int seconds);

/* Uses of `run` that do not do what they seem to, and for which `pin` is the right command. */
#pragma once

/* Warns of each that applies. `cpus` and `cpuset` are the flags as typed, or NULL. */
void cw_run_advise(const char *program, const char *cpus, const char *cpuset);

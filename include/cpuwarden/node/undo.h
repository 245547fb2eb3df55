/*
 * What a cgroup file held before we changed it, kept in an extended attribute of that file. It
 * survives any crash of ours, and goes when the cgroup does.
 */
#pragma once

#include <stdbool.h>

/* Notes the file's present content. An earlier note stays unless `replace` is set. */
int cw_undo_remember(int fd, bool replace);

/* Writes the note back and drops it. Returns 1, 0 if there is none, or -errno. */
int cw_undo_restore(int fd);
void cw_undo_forget(int fd);

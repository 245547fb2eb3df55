/*
 * What a cgroup file held before we changed it, kept in an extended attribute of that file. It
 * survives any crash of ours, and goes when the cgroup does.
 */
#pragma once

#include "base/cpuset.h"

/* Notes the file's present content. An earlier note stays unless `replace` is set. */
int cw_undo_remember(int fd, bool replace);
/* Notes `text` instead, on a file or a directory, unless there is a note. */
int cw_undo_remember_as(int fd, const char *text);

/* Reads the note, without its newline. Returns -ENODATA if there is none. */
int cw_undo_recall(int fd, struct cw_cpulist *note);

/* Writes the note back and drops it. Returns 1, 0 if there is none, or -errno. */
int cw_undo_restore(int fd);
void cw_undo_forget(int fd);

/* What a cgroup file held before we changed it, kept in an extended attribute of that file. */
#pragma once

#include "base/cpuset.h"

struct cw_quota {
	int64_t microseconds;
	int64_t period;
};

/* Notes the file's present content. An earlier note stays unless `replace` is set. */
int cw_undo_remember(int fd, bool replace);
/* Notes `text` as the original content, on a file or a directory, unless a note exists. */
int cw_undo_remember_as(int fd, const char *text);
/* Notes `text` in place of any note. */
int cw_undo_replace(int fd, const char *text);

/* Reads the note, without its newline. Returns -ENODATA if there is none. */
int cw_undo_recall(int fd, struct cw_cpulist *note);
/* Reads the note on a quota file. Only a v2 note has the period; v1 gets the default. */
int cw_undo_recall_quota(int fd, struct cw_quota *quota);

void cw_undo_forget(int fd);

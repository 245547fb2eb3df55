/*
 * A cgroup whose threads we place has the rules noted on its directory. Those say which threads we
 * have changed, so they can be put back with no agent and no list of threads.
 */
#pragma once

#include <sys/types.h>

#include "model/thread_rule.h"

/* Gives the empty text if there is no note. */
void cw_thread_note_read(int dir_fd, char text[CW_THREAD_RULES_SIZE]);
int cw_thread_note_write(int dir_fd, const char *text);

/* Puts back each thread in and below the cgroup that a noted rule fits, and forgets the note. */
int cw_thread_note_put_back(int dir_fd);

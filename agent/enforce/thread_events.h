/* Keeps an owner's table of threads in step with what BPF announces, and repairs what has moved. */
#pragma once

#include "enforce/thread_table.h"

/* Gives the container a table if it has none, and has BPF follow it. Returns 0 or -errno. */
int cw_threads_follow(struct cw_container *container, const char *rules);

/* A handler for CW_RING_THREADS, whose context is the enforcer. */
void cw_answer_thread_event(const void *record, void *enforcer);

/* All events of a scan that began then have been answered, and none of them was lost. */
void cw_threads_finish_listing(struct cw_enforcer *enforcer, uint64_t began_ns);

/* After a loss of events: has each table drop the threads that have gone. */
void cw_threads_doubt_all(struct cw_enforcer *enforcer);

/* Its cpuset is right. If that was only just written, the kernel may have reset its threads. */
void cw_threads_follow_cpuset(struct cw_container *container, bool was_written);

/* Before it loses its CPUs, so that no thread takes a priority of ours to anyone else's. */
void cw_threads_take_priorities_back(struct cw_container *container);

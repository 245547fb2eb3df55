/* Keeps an owner's table of threads in step with what BPF announces, and repairs what has moved. */
#pragma once

#include "enforce/thread_table.h"

/* Gives the container a table if it has none, and has BPF follow it. Returns 0 or -errno. */
int cw_threads_follow(struct cw_container *container, const char *rules);

/* A handler for CW_RING_THREADS, whose context is the enforcer. */
void cw_answer_thread_event(const void *record, void *enforcer);

/*
 * Call this when all events of the scan that began at `began_ns` were handled, and none was lost.
 */
void cw_threads_finish_listing(struct cw_enforcer *enforcer, uint64_t began_ns);

/* After a loss of events: has each table drop the threads that have gone. */
void cw_threads_doubt_all(struct cw_enforcer *enforcer);

/*
 * Call this when the cpuset is right. If it was just written, the kernel may have reset affinities.
 */
void cw_threads_follow_cpuset(struct cw_container *container, bool was_written);

/*
 * Call this before the container loses its CPUs, so that no thread runs on another's CPUs with a
 * real-time priority that we gave it.
 */
void cw_threads_take_priorities_back(struct cw_container *container);

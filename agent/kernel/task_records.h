/* Carries the task records over from an agent whose maps have another layout. */
#pragma once

/*
 * Copies what every layout has in common, for each process that has no record yet. The scan of
 * tasks then reports those that have escaped, and enrols the threads.
 */
void cw_task_records_copy(int from_fd, int to_fd);

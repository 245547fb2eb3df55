/* Opens the files of cgroup/property.h, and watches each for as long as it is open. */
#pragma once

#include "enforce/state.h"

/* `files` is a container's array, or an ancestor's. All start closed. */
void cw_watch_init(struct cw_watched_file *files, bool is_ancestors);

/* Opens the file `id` unless it is open. `dir_fd` is the cgroup in the file's own hierarchy. */
int cw_watch_open(struct cw_enforcer *enforcer, struct cw_watched_file *files, enum cw_file_id id,
		  int dir_fd);

void cw_watch_close_property(struct cw_enforcer *enforcer, struct cw_watched_file *files,
			     enum cw_property_id property);
void cw_watch_close_all(struct cw_enforcer *enforcer, struct cw_watched_file *files);

/*
 * Returns the file's id. Sets `container` or `ancestor` to the file's holder, and the other to
 * NULL.
 */
enum cw_file_id cw_watch_identify(struct cw_watched_file *file, struct cw_container **container,
				  struct cw_ancestor **ancestor);

#include "enforce/watch.h"

/* A file's `role` is its id, plus this offset if the file belongs to an ancestor. */
#define ANCESTORS CW_FILE_COUNT

void cw_watch_init(struct cw_watched_file *files, bool is_ancestors)
{
	for (int id = 0; id < CW_FILE_COUNT; id++)
		files[id] = CW_WATCHED_FILE(is_ancestors ? ANCESTORS + id : id);
}

int cw_watch_open(struct cw_enforcer *enforcer, struct cw_watched_file *files, enum cw_file_id id,
		  int dir_fd)
{
	return cw_write_watch_open(&enforcer->watch, &files[id], dir_fd,
				   cw_property_file_name(enforcer->config.hierarchy, id));
}

void cw_watch_close_property(struct cw_enforcer *enforcer, struct cw_watched_file *files,
			     enum cw_property_id property)
{
	for (int id = 0; id < CW_FILE_COUNT; id++)
		if (cw_property_files[id].property == property)
			cw_write_watch_close(&enforcer->watch, &files[id]);
}

void cw_watch_close_all(struct cw_enforcer *enforcer, struct cw_watched_file *files)
{
	for (int id = 0; id < CW_FILE_COUNT; id++)
		cw_write_watch_close(&enforcer->watch, &files[id]);
}

enum cw_file_id cw_watch_identify(struct cw_watched_file *file, struct cw_container **container,
				  struct cw_ancestor **ancestor)
{
	enum cw_file_id id = file->role % ANCESTORS;
	bool is_ancestors = file->role >= ANCESTORS;

	*container = is_ancestors ? NULL : cw_container_of(file - id, struct cw_container, files);
	*ancestor = is_ancestors ? cw_container_of(file - id, struct cw_ancestor, files) : NULL;
	return id;
}

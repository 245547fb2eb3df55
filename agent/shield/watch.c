#include "shield/watch.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Each file takes a descriptor. Files beyond the limit are checked only each reconcile period. */
#define FILE_LIMIT 2048

struct cw_shield_file {
	LIST_ENTRY(cw_shield_file) link;
	uint64_t inode;
	struct cw_watched_file file;
	bool is_kept;
};

static void drop(struct cw_shield_watch *watch, struct cw_shield_file *each)
{
	cw_write_watch_close(&watch->writes, &each->file);
	cw_index_remove(&watch->by_inode, &each->inode);
	LIST_REMOVE(each, link);
	watch->count--;
	free(each);
}

/* Files are known by inode, because a recreated cgroup has the same path but new files. */
void cw_shield_watch_add(struct cw_shield_watch *watch, const char *path)
{
	struct cw_shield_file *each;
	struct stat status;

	if (!watch || watch->writes.fd < 0 || stat(path, &status) < 0)
		return;
	each = cw_index_find(&watch->by_inode, status.st_ino, struct cw_shield_file, inode);
	if (each) {
		each->is_kept = true;
		return;
	}
	each = watch->count < FILE_LIMIT ? malloc(sizeof(*each)) : NULL;
	if (!each)
		return;
	*each = (struct cw_shield_file){ .inode = status.st_ino, CW_WATCHED_FILE(0), true };
	if (cw_index_add(&watch->by_inode, &each->inode) < 0) {
		free(each);
		return;
	}
	LIST_INSERT_HEAD(&watch->files, each, link);
	watch->count++;
	if (cw_write_watch_open(&watch->writes, &each->file, AT_FDCWD, path) < 0)
		drop(watch, each);
}

void cw_shield_watch_sweep(struct cw_shield_watch *watch)
{
	struct cw_shield_file *each, *next = watch ? LIST_FIRST(&watch->files) : NULL;

	while ((each = next)) {
		next = LIST_NEXT(each, link);
		if (!CW_TAKE(each->is_kept, false))
			drop(watch, each);
	}
}

static void ignore(CW_UNUSED struct cw_watched_file *file, CW_UNUSED pid_t writer)
{
}

bool cw_shield_watch_take(struct cw_shield_watch *watch)
{
	uint64_t before = watch->writes.now.writes;

	(void)cw_write_watch_dispatch(&watch->writes, ignore);
	return watch->writes.now.writes != before;
}

void cw_shield_watch_stop(struct cw_shield_watch *watch)
{
	for (int round = 0; round < 2; round++)
		cw_shield_watch_sweep(watch);
	cw_write_watch_stop(&watch->writes);
}

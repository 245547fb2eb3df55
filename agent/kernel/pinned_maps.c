#include "kernel/pinned_maps.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "cpuwarden/abi.h"

#define USUAL_MOUNT "/sys/fs/bpf"

static const char *pin_path(char path[PATH_MAX], const char *pin_dir, const char *name,
			    const char *suffix)
{
	snprintf(path, PATH_MAX, "%s/v%d/%s%s", pin_dir, CW_ABI_VERSION, name, suffix);
	return path;
}

/* Whether `path`, or else its nearest ancestor that exists, is on a BPF file system. */
static bool is_on_bpffs(const char *path)
{
	char copy[PATH_MAX];
	struct statfs status;
	char *nearest = copy;

	(void)cw_text_copy(copy, sizeof(copy), path);
	while (statfs(nearest, &status) < 0) {
		if (errno != ENOENT || strlen(nearest) <= 1)
			return false;
		nearest = dirname(nearest);
	}
	return (unsigned int)status.f_type == BPF_FS_MAGIC;
}

int cw_pinned_maps_check(const char *pin_dir, struct cw_error *error)
{
	if (!is_on_bpffs(pin_dir) && !cw_text_after(pin_dir, USUAL_MOUNT "/") &&
	    strcmp(pin_dir, USUAL_MOUNT) != 0)
		return cw_fail(error, -CW_EUSAGE,
			       "--pin-dir %s is not on a BPF file system; choose a directory "
			       "under " USUAL_MOUNT ", or run: mount -t bpf bpf %s",
			       pin_dir, pin_dir);
	return 0;
}

int cw_pinned_maps_lock(const char *pin_dir, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = open(pin_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r;

	if (fd < 0)
		return cw_fail(error, cw_errno(), "cannot open %s: %m", pin_dir);
	r = cw_lock_directory(fd);
	if (r == -EBUSY)
		return cw_fail(
			error, r,
			"another agent pins its maps in %s; stop it, or choose another --pin-dir",
			pin_dir);
	if (r < 0)
		return cw_fail(error, r, "cannot lock %s: %s", pin_dir, strerror(-r));
	return CW_TAKE_FD(fd);
}

/*
 * Unless it is mounted with a mode, a BPF file system is world-writable, so another user may have
 * created our directory first.
 */
static int claim_name(const char *pin_dir, struct cw_error *error)
{
	char name[PATH_MAX], parent[PATH_MAX], aside[PATH_MAX + 16];
	struct stat above, found;

	(void)cw_text_copy(name, sizeof(name), pin_dir);
	for (size_t end = strlen(name); end > 1 && name[end - 1] == '/';)
		name[--end] = '\0';
	(void)cw_text_copy(parent, sizeof(parent), name);
	if (stat(dirname(parent), &above) < 0 || !(above.st_mode & S_IWOTH) ||
	    mkdir(name, 0700) == 0 || lstat(name, &found) < 0 || found.st_uid == geteuid())
		return 0;
	snprintf(aside, sizeof(aside), "%s-XXXXXX", name);
	/* An atomic exchange gives that user no chance to create the directory again. */
	if (!mkdtemp(aside) || renameat2(AT_FDCWD, aside, AT_FDCWD, name, RENAME_EXCHANGE) < 0)
		return cw_fail(error, cw_errno(),
			       "%s belongs to user %u, and cannot be moved aside: %m; remove it",
			       name, found.st_uid);
	cw_log_warning("%s belonged to user %u, and is now %s", name, found.st_uid, aside);
	return 0;
}

int cw_pinned_maps_prepare(const char *pin_dir, struct cw_error *error)
{
	char path[PATH_MAX];
	int r = claim_name(pin_dir, error);

	if (r < 0)
		return r;
	if (!is_on_bpffs(pin_dir) &&
	    mount("bpf", USUAL_MOUNT, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") < 0)
		return cw_fail(error, cw_errno(),
			       "cannot mount the BPF file system on " USUAL_MOUNT
			       ": %m; mount one and name it with --pin-dir");
	r = cw_file_make_directories(pin_path(path, pin_dir, "", ""), 0700);
	if (r < 0)
		return cw_fail(error, r,
			       "cannot make %s: %s; choose another --pin-dir, with no dot in it",
			       path, strerror(-r));
	return cw_pinned_maps_lock(pin_dir, error);
}

int cw_pinned_maps_open(const char *pin_dir, const char *name)
{
	char path[PATH_MAX];

	return bpf_obj_get(pin_path(path, pin_dir, name, ""));
}

int cw_pinned_maps_replace(const char *pin_dir, const char *name, int map_fd,
			   struct cw_error *error)
{
	char path[PATH_MAX], draft[PATH_MAX];

	pin_path(path, pin_dir, name, "");
	(void)unlink(pin_path(draft, pin_dir, name, "-new"));
	if (bpf_obj_pin(map_fd, draft) < 0)
		return cw_fail(error, cw_errno(), "cannot pin %s: %m; choose another --pin-dir",
			       draft);
	if (rename(draft, path) < 0)
		return cw_fail(error, cw_errno(), "cannot rename %s to %s: %m", draft, path);
	return 0;
}

int cw_pinned_maps_save_text(const char *pin_dir, const char *name, const char *text,
			     struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "cw_text", sizeof(__u32),
					      (__u32)strlen(text) + 1, 1, NULL);
	int r = fd < 0 ? fd : bpf_map_update_elem(fd, &(__u32){ 0 }, text, BPF_ANY);

	if (r < 0)
		return cw_fail(error, r, "cannot make the BPF map %s: %s", name, strerror(-r));
	return cw_pinned_maps_replace(pin_dir, name, fd, error);
}

int cw_pinned_maps_load_text(const char *pin_dir, const char *name, char **text)
{
	CW_AUTO_CLOSE int fd = is_on_bpffs(pin_dir) ? cw_pinned_maps_open(pin_dir, name) : -ENOENT;
	struct bpf_map_info map = { 0 };
	CW_AUTO_FREE char *value = NULL;
	int r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &map, &(__u32){ sizeof(map) });

	if (r < 0)
		return r;
	if (map.type != BPF_MAP_TYPE_ARRAY)
		return -EBADMSG;
	value = calloc((size_t)map.value_size + 1, 1);
	r = value ? bpf_map_lookup_elem(fd, &(__u32){ 0 }, value) : -ENOMEM;
	if (r < 0)
		return r;
	*text = CW_TAKE_PTR(value);
	return 0;
}

void cw_pinned_maps_drop(const char *pin_dir, const char *name)
{
	char path[PATH_MAX];

	(void)unlink(pin_path(path, pin_dir, name, ""));
}

/* The name of the next directory "vN", which holds the maps of one ABI version, or NULL. */
static const char *next_layout(DIR *dir, bool with_ours)
{
	const struct dirent *entry;

	while (dir && (entry = readdir(dir))) {
		const char *number = cw_text_after(entry->d_name, "v");

		if (number && *number && !number[strspn(number, "0123456789")] &&
		    (with_ours || strtol(number, NULL, 10) != CW_ABI_VERSION))
			return entry->d_name;
	}
	return NULL;
}

void cw_pinned_maps_visit_others(const char *pin_dir, const char *name, void (*visit)(int, int),
				 int argument)
{
	CW_AUTO_CLOSEDIR DIR *dir = opendir(pin_dir);

	for (const char *layout; (layout = next_layout(dir, false));) {
		CW_AUTO_CLOSE int fd = -1;
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/%s/%s", pin_dir, layout, name);
		fd = bpf_obj_get(path);
		if (fd >= 0)
			visit(fd, argument);
	}
}

static int remove_layout(const char *pin_dir, const char *name)
{
	CW_AUTO_CLOSEDIR DIR *layout = NULL;
	const struct dirent *entry;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", pin_dir, name);
	layout = opendir(path);
	while (layout && (entry = readdir(layout)))
		if (entry->d_type == DT_REG)
			(void)unlinkat(dirfd(layout), entry->d_name, 0);
	return rmdir(path) < 0 ? cw_errno() : 0;
}

static int remove_layouts(const char *pin_dir, bool with_ours, struct cw_error *error)
{
	CW_AUTO_CLOSEDIR DIR *dir = opendir(pin_dir);

	for (const char *layout; (layout = next_layout(dir, with_ours));) {
		int r = remove_layout(pin_dir, layout);

		if (r < 0)
			return cw_fail(error, r, "cannot remove %s/%s: %s", pin_dir, layout,
				       strerror(-r));
	}
	return 0;
}

int cw_pinned_maps_remove_others(const char *pin_dir, struct cw_error *error)
{
	return remove_layouts(pin_dir, false, error);
}

int cw_pinned_maps_remove(const char *pin_dir, struct cw_error *error)
{
	int r;

	if (!is_on_bpffs(pin_dir))
		return 0;
	r = remove_layouts(pin_dir, true, error);
	(void)rmdir(pin_dir);
	return r;
}

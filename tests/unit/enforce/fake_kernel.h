/*
 * A real enforcer on plain files, with no BPF. This takes the place of some of libc's functions and
 * of kernel/bpf.c, so it cannot be linked into every test as support/ is.
 */
#pragma once

#include "support/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "cgroup/cgroup.h"
#include "enforce/enforcer.h"

#define PATIENCE_MS 20000

static struct {
	struct cw_hierarchy hierarchy;
	struct cw_enforcer *enforcer;
	struct cw_meters meters;
	int ring[2], scans[2], null_fd;
	_Atomic uint64_t dropped;

	/* The rest is under the lock. */
	char writes[1024];   /* as "a/cpuset.cpus=2-3 ", of those that were accepted */
	const char *refused; /* writes to files whose path starts so fail */
	bool has_news;
	bool loop_has_listed;
	void (*on_listing)(void); /* is called once, by the thread that lists a cgroup */
	struct {
		ino_t inode;
		char name[64], value[256];
	} attributes[32];
} kernel;

static pthread_mutex_t kernel_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void unlock(CW_UNUSED int *result)
{
	(void)pthread_mutex_unlock(&kernel_lock);
}

#define LOCKED CW_AUTO(unlock) CW_UNUSED int lock = pthread_mutex_lock(&kernel_lock)

static struct cw_cpuset set_of(const char *list)
{
	struct cw_cpuset cpus = { 0 };

	(void)cw_cpuset_parse(list, &cpus);
	return cpus;
}

/* Returns its path from the root of the hierarchy, or NULL if it is no cgroup's file. */
static const char *name_of(int fd, char path[PATH_MAX])
{
	const char *root = kernel.hierarchy.mounts[CW_CONTROLLER_CPUSET].path;
	char link[32];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	length = readlink(link, path, PATH_MAX - 1);
	path[length < 0 ? 0 : length] = '\0';
	return kernel.enforcer && cw_text_after(path, root) ? path + strlen(root) + 1 : NULL;
}

/* On v1 a cpuset must contain that of its child, which the tests call "child". */
static bool leaves_child_out(const char *name, const char *text)
{
	struct cw_cpuset cpus = set_of(text), childs;
	const char *file = strstr(name, "cpuset.cpus");
	char path[PATH_MAX];

	if (!file || cw_hierarchy_is_v2(&kernel.hierarchy))
		return false;
	snprintf(path, sizeof(path), "%.*schild/cpuset.cpus", (int)(file - name), name);
	return cw_cgroup_read_cpus_at(AT_FDCWD, path, &childs) == 0 &&
	       !cw_cpuset_is_subset(&childs, &cpus);
}

static ssize_t replace_content(int fd, const void *text, size_t size)
{
	return ftruncate(fd, 0) ?: syscall(SYS_pwrite64, fd, text, size, 0);
}

static ssize_t write_cgroup_file(int fd, const char *name, const char *text, size_t size)
{
	LOCKED;
	size_t used = strlen(kernel.writes);
	char line[64];

	snprintf(line, sizeof(line), "%.*s", (int)size, text);
	line[strcspn(line, "\n")] = '\0';
	if (kernel.refused && cw_text_after(name, kernel.refused)) {
		errno = EPERM;
		return -1;
	}
	if (leaves_child_out(name, line)) {
		errno = EBUSY;
		return -1;
	}
	snprintf(kernel.writes + used, sizeof(kernel.writes) - used, "%s=%s ", name, line);
	return replace_content(fd, text, size);
}

ssize_t write(int fd, const void *text, size_t size)
{
	char path[PATH_MAX];
	const char *name = name_of(fd, path);

	return name ? write_cgroup_file(fd, name, text, size) : syscall(SYS_write, fd, text, size);
}

ssize_t pwrite(int fd, const void *text, size_t size, CW_UNUSED off_t offset)
{
	return write(fd, text, size);
}

ssize_t pread(int fd, void *text, size_t size, off_t offset)
{
	LOCKED;

	return syscall(SYS_pread64, fd, text, size, offset);
}

static void (*note_listing(void))(void)
{
	LOCKED;
	char thread[16] = "";

	(void)pthread_getname_np(pthread_self(), thread, sizeof(thread));
	kernel.loop_has_listed |= strcmp(thread, "cpuwarden-loop") == 0;
	return CW_TAKE_PTR(kernel.on_listing);
}

ssize_t getdents64(int fd, void *entries, size_t size)
{
	void (*hook)(void) = note_listing();

	if (hook)
		hook();
	return syscall(SYS_getdents64, fd, entries, size);
}

/* Only root may use the real ones. An empty value stands for none, and "=" starts any other. */
static char *attribute_of(int fd, const char *name)
{
	struct stat status = { 0 };
	size_t i = 0;

	(void)fstat(fd, &status);
	while (*kernel.attributes[i].name && (kernel.attributes[i].inode != status.st_ino ||
					      strcmp(kernel.attributes[i].name, name) != 0))
		i++;
	kernel.attributes[i].inode = status.st_ino;
	(void)cw_text_copy(kernel.attributes[i].name, sizeof(kernel.attributes[i].name), name);
	return kernel.attributes[i].value;
}

ssize_t fgetxattr(int fd, const char *name, void *value, size_t size)
{
	LOCKED;
	const char *stored = attribute_of(fd, name);

	errno = ENODATA;
	return *stored ? snprintf(value, size, "%s", stored + 1) : -1;
}

int fsetxattr(int fd, const char *name, const void *value, size_t size, int flags)
{
	LOCKED;
	char *stored = attribute_of(fd, name);

	errno = EEXIST;
	if (*stored && flags == XATTR_CREATE)
		return -1;
	snprintf(stored, sizeof(kernel.attributes[0].value), "=%.*s", (int)size,
		 (const char *)value);
	return 0;
}

int fremovexattr(int fd, const char *name)
{
	LOCKED;

	*attribute_of(fd, name) = '\0';
	return 0;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
int cw_bpf_allow(struct cw_bpf *bpf, uint64_t id, const char *path, const char *name,
		 const struct cw_cpuset *cpus)
{
	return 0;
}

void cw_bpf_forget(struct cw_bpf *bpf, uint64_t id)
{
}

void cw_bpf_set_cpu(struct cw_bpf *bpf, int cpu, const struct cw_cpu_entry *entry)
{
}

int cw_bpf_follow(struct cw_bpf *bpf, uint64_t id, enum cw_following following)
{
	return 0;
}

int cw_bpf_note_thread(struct cw_bpf *bpf, pid_t tid, const struct cw_thread_entry *entry)
{
	return 0;
}

bool cw_bpf_knows_thread(struct cw_bpf *bpf, pid_t tid, uint64_t container_id)
{
	return false;
}

void cw_bpf_forget_thread(struct cw_bpf *bpf, pid_t tid)
{
}

uint64_t cw_bpf_thread_events_lost(const struct cw_bpf *bpf)
{
	return 0;
}

void cw_bpf_set_peer(struct cw_bpf *bpf, int cpu, int peer)
{
}

int cw_bpf_scan_tasks(struct cw_bpf *bpf)
{
	return 0;
}

void cw_bpf_acknowledge(struct cw_bpf *bpf, pid_t tid)
{
}

void cw_bpf_set_on_escape(struct cw_bpf *bpf, enum cw_on_escape on_escape)
{
}

int cw_bpf_let_leave(struct cw_bpf *bpf, uint64_t id, bool may_leave)
{
	return 0;
}

struct cw_task_entry cw_bpf_record_of(struct cw_bpf *bpf, int pidfd)
{
	return (struct cw_task_entry){ 0 };
}

bool cw_bpf_wants_scan(struct cw_bpf *bpf)
{
	return false;
}

const struct cw_meters *cw_bpf_meters(const struct cw_bpf *bpf)
{
	return &kernel.meters;
}

int cw_bpf_ring_fd(struct cw_bpf *bpf, enum cw_ring ring)
{
	return kernel.ring[0];
}

bool cw_bpf_ring_read(struct cw_bpf *bpf, enum cw_ring ring, cw_ring_handler *handler,
		      void *context)
{
	return false;
}

static bool has_news(void *context, const struct cw_file_stamp *stamp,
		     const struct cw_cpuset *missing)
{
	LOCKED;

	return kernel.has_news;
}
#pragma GCC diagnostic pop

/* Writes as someone else, whom nothing refuses. */
static void set_file(const char *cgroup, const char *file, const char *text)
{
	LOCKED;
	CW_AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroup, file);
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	assert_int_equal(replace_content(fd, text, strlen(text)), strlen(text));
}

static bool file_has(const char *cgroup, const char *file, const char *text)
{
	char path[PATH_MAX], found[64] = "";

	snprintf(path, sizeof(path), "%s/%s", cgroup, file);
	(void)cw_cgroup_read_text_at(AT_FDCWD, path, found, sizeof(found));
	return strcmp(found, text) == 0;
}

/* Each effective set is a link to the written one. */
static void make_cgroup(const char *cgroup)
{
	CW_AUTO_CLOSE int fd = -1;

	(void)mkdir(cgroup, 0700);
	set_file(cgroup, "cgroup.events", "populated 1");
	set_file(cgroup, "cgroup.subtree_control", "cpuset cpu");
	set_file(cgroup, "cpuset.cpus", "0-7");
	set_file(cgroup, "cpuset.cpus.partition", "member");
	set_file(cgroup, "cpuset.cpus.exclusive", "");
	set_file(cgroup, cw_cgroup_quota_file(&kernel.hierarchy), "200000");
	fd = open(cgroup, O_RDONLY | O_CLOEXEC);
	assert_int_equal(symlinkat("cpuset.cpus", fd, cw_cgroup_effective_file(&kernel.hierarchy)),
			 0);
	assert_int_equal(symlinkat("cpuset.cpus.exclusive", fd, "cpuset.cpus.exclusive.effective"),
			 0);
}

static void kernel_start(bool is_v2, uint64_t period_ns)
{
	struct cw_enforcer_config config = {
		.hierarchy = &kernel.hierarchy,
		.agent = "/cpuwarden",
		.period_ns = period_ns,
		.is_stale = has_news,
		.rewrite_fd = -1,
		.incidents_dropped = &kernel.dropped,
	};

	assert_int_equal(scratch_enter(NULL), 0);
	memset(&kernel, 0, sizeof(kernel));
	for (int i = 0; i < CW_CONTROLLER_COUNT; i++) {
		struct cw_mount *mount = &kernel.hierarchy.mounts[i];

		mount->v2 = is_v2;
		assert_non_null(getcwd(mount->path, sizeof(mount->path)));
	}
	make_cgroup(".");
	assert_int_equal(pipe2(kernel.ring, O_NONBLOCK) | pipe2(kernel.scans, O_NONBLOCK), 0);
	kernel.null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	config.log_fd = config.incident_fd = kernel.null_fd;
	config.scan_fd = kernel.scans[1];
	assert_int_equal(cw_enforcer_new(&config, &kernel.enforcer, &(struct cw_error){ "" }), 0);
}

static int kernel_stop(CW_UNUSED void **state)
{
	if (!kernel.enforcer)
		return 0;
	cw_enforcer_free(&kernel.enforcer);
	for (int end = 0; end < 2; end++) {
		cw_close(&kernel.ring[end]);
		cw_close(&kernel.scans[end]);
	}
	cw_close(&kernel.null_fd);
	assert_int_equal(scratch_leave(NULL), 0);
	assert_false(kernel.loop_has_listed);
	return 0;
}

/* Makes the cgroup, and returns its id. */
static uint64_t track(const char *cgroup)
{
	struct cw_identity identity = { 0 };
	char path[64];
	struct cw_tracking tracking = { &identity, path, .tree_length = 1 };

	snprintf(path, sizeof(path), "/%s", cgroup);
	make_cgroup(cgroup);
	assert_int_equal(cw_enforcer_track(kernel.enforcer, &tracking, &(struct cw_error){ "" }),
			 0);
	return tracking.cgroup_id;
}

/* The enforcer asks for a scan when its queue is empty, after its first change and a new mode. */
static void wait_for_the_queue(void)
{
	char wishes[64];

	assert_int_equal(poll(&(struct pollfd){ kernel.scans[0], POLLIN, 0 }, 1, PATIENCE_MS), 1);
	assert_true(read(kernel.scans[0], wishes, sizeof(wishes)) > 0);
}

static void refuse(const char *prefix)
{
	LOCKED;

	kernel.refused = prefix;
}

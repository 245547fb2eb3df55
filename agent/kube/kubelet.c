#include "kube/kubelet.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/host.h"
#include "base/process.h"
#include "base/text.h"
#include "cgroup/hierarchy.h"
#include "kube/distribution.h"

#define CHECKPOINT_FILE "cpu_manager_state"
#define COMMAND_LINE_LIMIT (1024 * 1024)

/* Upstream's, MicroK8s's and k0s's. */
static const char *const usual_directories[] = {
	"/var/lib/kubelet",
	"/var/snap/microk8s/common/var/lib/kubelet",
	"/var/lib/k0s/kubelet",
};

static bool is_in_pod(pid_t pid)
{
	char cgroup[CW_CGROUP_PATH_SIZE];

	return cw_hierarchy_whereabouts(pid, cgroup) == 0 && strstr(cgroup, "kubepods");
}

/*
 * Any process can be named kubelet. The real one runs as root, and not in a pod or nested cluster.
 */
static bool is_kubelet(pid_t pid)
{
	char name[32];

	return strcmp(cw_process_name(pid, name, sizeof(name)), "kubelet") == 0 &&
	       cw_host_process_is_roots(pid) && !is_in_pod(pid);
}

static pid_t find_process(void)
{
	CW_AUTO_CLOSEDIR DIR *proc = opendir("/proc");

	for (pid_t pid; (pid = cw_process_next(proc));)
		if (is_kubelet(pid))
			return pid;
	return 0;
}

/* Splits `line` at each NUL. The pointers and strings share one block. */
static int split(const char *line, size_t size, char ***argv)
{
	size_t count = 0, room = size / 2 + 2;
	char *strings;

	*argv = calloc(1, room * sizeof(char *) + size + 1);
	if (!*argv)
		return -ENOMEM;
	strings = memcpy(*argv + room, line, size);
	for (char *word = strings; word < strings + size; word += strlen(word) + 1)
		if (*word)
			(*argv)[count++] = word;
	return 0;
}

static int read_command_line(pid_t pid, struct cw_kubelet *kubelet)
{
	CW_AUTO_FREE char *line = NULL;
	char path[64];
	size_t size;
	int r;

	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	r = cw_file_read(AT_FDCWD, path, COMMAND_LINE_LIMIT, &line, &size);
	if (r < 0)
		return r;
	/* The process may have called exec since, or its pid may have been reused. */
	if (!is_kubelet(pid))
		return -ESRCH;
	if (!cw_host_shares_namespace(pid, "mnt"))
		snprintf(kubelet->root, sizeof(kubelet->root), "/proc/%d/root", pid);
	kubelet->pid = pid;
	return split(line, size, &kubelet->argv);
}

static int guess_command_line(struct cw_kubelet *kubelet)
{
	CW_AUTO(cw_distribution_clear) struct cw_distribution found = { 0 };
	int r = cw_distribution_find(cw_host_root(), &found);

	if (r < 0 || !found.size)
		return r;
	(void)cw_text_copy(kubelet->root, sizeof(kubelet->root), cw_host_root());
	kubelet->unseen_flags = found.unseen_flags;
	return split(found.words, found.size, &kubelet->argv);
}

static const char *root_dir_flag(char *const *argv)
{
	const char *value = NULL;

	for (; argv && *argv; argv++)
		value = strcmp(*argv, "--root-dir") == 0 ? argv[1]
							 : cw_text_after(*argv, "--root-dir=") ?: value;
	return value;
}

static bool try_directory(struct cw_kubelet *kubelet, const char *directory)
{
	cw_host_path(kubelet->directory, directory);
	snprintf(kubelet->checkpoint, sizeof(kubelet->checkpoint), "%s/" CHECKPOINT_FILE,
		 kubelet->directory);
	return cw_file_exists(kubelet->checkpoint);
}

static bool find_checkpoint(struct cw_kubelet *kubelet, const char *directory)
{
	for (size_t i = 0; !directory && i < CW_ARRAY_SIZE(usual_directories); i++)
		if (try_directory(kubelet, usual_directories[i]))
			return true;
	return try_directory(kubelet, directory ?: usual_directories[0]);
}

int cw_kubelet_find(const char *directory, struct cw_kubelet *kubelet)
{
	pid_t pid = find_process();

	*kubelet = (struct cw_kubelet){ 0 };
	if (pid && read_command_line(pid, kubelet) == -ENOMEM)
		return -ENOMEM;
	if (find_checkpoint(kubelet, directory ?: root_dir_flag(kubelet->argv)) && !kubelet->argv)
		return guess_command_line(kubelet);
	return 0;
}

void cw_kubelet_clear(struct cw_kubelet *kubelet)
{
	cw_free(&kubelet->argv);
}

bool cw_kubelet_is_present(const struct cw_kubelet *kubelet)
{
	return kubelet->argv || cw_file_exists(kubelet->checkpoint);
}

bool cw_kubelet_is_running(const struct cw_kubelet *kubelet)
{
	/* A zombie keeps its name but has no namespaces, so is_kubelet() rejects it. */
	return kubelet->pid && is_kubelet(kubelet->pid);
}

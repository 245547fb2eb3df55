#include "cpuwarden/node/kubelet.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cpuwarden/base/cleanup.h"
#include "cpuwarden/base/file.h"
#include "cpuwarden/base/text.h"
#include "cpuwarden/node/host.h"
#include "cpuwarden/node/process.h"

#define CHECKPOINT_FILE "cpu_manager_state"
#define COMMAND_LINE_LIMIT (1024 * 1024)

/* Upstream's, MicroK8s's and k0s's. */
static const char *const usual_directories[] = {
	"/var/lib/kubelet",
	"/var/snap/microk8s/common/var/lib/kubelet",
	"/var/lib/k0s/kubelet",
};

/* Anyone can call a process kubelet. Ours is root's, and not in a pod or a nested cluster. */
static bool is_kubelet(pid_t pid)
{
	struct stat status;
	char name[32];

	if (strcmp(cw_process_name(pid, name, sizeof(name)), "kubelet") != 0)
		return false;
	snprintf(name, sizeof(name), "/proc/%d", pid);
	return stat(name, &status) == 0 && status.st_uid == 0 &&
	       cw_host_shares_namespace(pid, "pid") && cw_host_shares_namespace(pid, "user");
}

static pid_t find_process(void)
{
	CW_AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && is_kubelet(pid))
			return pid;
	}
	return 0;
}

/* The pointers and their strings share one allocation. */
static int read_argv(pid_t pid, char ***argv)
{
	CW_AUTO_FREE char *line = NULL;
	size_t size, count = 1;
	char path[64], *strings;
	int r;

	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	r = cw_file_read(AT_FDCWD, path, COMMAND_LINE_LIMIT, &line, &size);
	if (r < 0)
		return r;
	for (size_t i = 0; i < size; i += strlen(line + i) + 1)
		count++;
	*argv = calloc(1, count * sizeof(char *) + size + 1);
	if (!*argv)
		return -ENOMEM;
	strings = memcpy(*argv + count, line, size);
	for (size_t i = 0; i + 1 < count; i++, strings += strlen(strings) + 1)
		(*argv)[i] = strings;
	return 0;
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
	return access(kubelet->checkpoint, F_OK) == 0;
}

int cw_kubelet_find(const char *directory, struct cw_kubelet *kubelet)
{
	pid_t pid = find_process();

	*kubelet = (struct cw_kubelet){ 0 };
	if (pid && read_argv(pid, &kubelet->argv) == -ENOMEM)
		return -ENOMEM;
	if (kubelet->argv && !cw_host_shares_namespace(pid, "mnt"))
		snprintf(kubelet->root, sizeof(kubelet->root), "/proc/%d/root", pid);

	directory = directory ?: root_dir_flag(kubelet->argv);
	for (size_t i = 0; !directory && i < CW_ARRAY_SIZE(usual_directories); i++)
		if (try_directory(kubelet, usual_directories[i]))
			return 0;
	(void)try_directory(kubelet, directory ?: usual_directories[0]);
	return 0;
}

void cw_kubelet_clear(struct cw_kubelet *kubelet)
{
	cw_free(&kubelet->argv);
}

bool cw_kubelet_is_present(const struct cw_kubelet *kubelet)
{
	return kubelet->argv || access(kubelet->checkpoint, F_OK) == 0;
}

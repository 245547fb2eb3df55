#include "kube/distribution.h"

#include <argz.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/document.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define FLAGS_LIMIT (1024 * 1024)
#define MICROK8S_FLAGS "/var/snap/microk8s/current/args/kubelet"
#define K3S_AGENT "/var/lib/rancher/k3s/agent"
#define K3S_CONFIG "/etc/rancher/k3s/config.yaml"

/* The first layout whose marker file exists and belongs to root is used. */
static const struct {
	const char *mark, *config, *drop_ins;
} layouts[] = {
	{ K3S_AGENT, .drop_ins = K3S_AGENT "/etc/kubelet.conf.d" },
	{ .drop_ins = "/var/lib/rancher/rke2/agent/etc/kubelet.conf.d" },
	{ .config = "/etc/kubernetes/kubelet/config.json",
	  .drop_ins = "/etc/kubernetes/kubelet/config.json.d" }, /* EKS */
	{ .config = "/etc/kubernetes/kubelet/config" },          /* Bottlerocket */
	{ .config = "/etc/kubernetes/kubelet.yaml" },            /* Talos */
	{ .config = "/home/kubernetes/kubelet-config.yaml" },    /* GKE */
	{ .config = "/var/lib/kubelet/config.yaml" },            /* kubeadm */
};

static const char *const snap_variables[][2] = {
	{ "${SNAP_DATA}", "/var/snap/microk8s/current" },
	{ "${SNAP_COMMON}", "/var/snap/microk8s/common" },
	{ "${SNAP}", "/snap/microk8s/current" },
	{ "$SNAP_DATA", "/var/snap/microk8s/current" },
	{ "$SNAP_COMMON", "/var/snap/microk8s/common" },
	{ "$SNAP", "/snap/microk8s/current" },
};

#define UNDER(root, path) under((char[PATH_MAX]){ "" }, root, path)

static char *under(char buffer[PATH_MAX], const char *root, const char *path)
{
	snprintf(buffer, PATH_MAX, "%s%s", root, path);
	return buffer;
}

static int add(struct cw_distribution *found, const char *prefix, const char *value)
{
	return -argz_append(&found->words, &found->size, prefix, strlen(prefix))
		       ?: -argz_add(&found->words, &found->size, value);
}

static void drop_quotes(char *text)
{
	char *kept = text;

	for (; *text; text++)
		if (*text != '"' && *text != '\'')
			*kept++ = *text;
	*kept = '\0';
}

/*
 * Parses the file as MicroK8s's kubelite does: quotes do not protect spaces, and only whole lines
 * are comments.
 */
static int add_microk8s_flags(struct cw_distribution *found, char *text)
{
	int r = 0;

	for (char *line; r == 0 && (line = strsep(&text, "\r\n"));) {
		if (line[strspn(line, " \t")] == '#')
			continue;
		drop_quotes(line);
		for (char *word; r == 0 && (word = strsep(&line, " \t"));)
			r = *word ? add(found, "", word) : 0;
	}
	for (size_t i = 0; r == 0 && i < CW_ARRAY_SIZE(snap_variables); i++)
		r = -argz_replace(&found->words, &found->size, snap_variables[i][0],
				  snap_variables[i][1], NULL);
	return r;
}

/* k3s accepts a kubelet-arg with or without its leading dashes. */
static int add_k3s_flags(struct cw_distribution *found, struct cw_field flags)
{
	size_t count = json_is_array(flags.value) ? json_array_size(flags.value) : 1;
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++) {
		const char *flag =
			cw_field_text(json_is_array(flags.value) ? cw_field_item(flags, i) : flags);

		if (flag)
			r = add(found, "--", flag + strspn(flag, "-"));
	}
	return r;
}

/* A later file replaces the flags of earlier ones, unless its key ends in a plus. */
static int read_k3s_file(struct cw_distribution *found, const char *path)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	struct cw_error error;
	int r = cw_document_read(path, &document, &error);
	struct cw_field top;

	if (r < 0) {
		if (r != -ENOENT)
			cw_log_warning("%s; going on without its kubelet-arg", error.message);
		return r == -ENOMEM ? r : 0;
	}
	top = cw_field_item(cw_document_roots(document), 0);
	if (cw_field_member(top, "kubelet-arg").value)
		found->size = sizeof("kubelet");
	return add_k3s_flags(found, cw_field_member(top, "kubelet-arg"))
		       ?: add_k3s_flags(found, cw_field_member(top, "kubelet-arg+"));
}

static int read_k3s_config(struct cw_distribution *found, const char *root)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, UNDER(root, K3S_CONFIG ".d"), O_PATH);
	CW_AUTO(globfree) glob_t drop_ins = { 0 };
	int r = read_k3s_file(found, UNDER(root, K3S_CONFIG));

	found->unseen_flags = "k3s's --kubelet-arg flags, unless they are in " K3S_CONFIG;
	if (fd >= 0 && glob(UNDER(CW_FD_PATH(fd), "/*.y*ml"), 0, NULL, &drop_ins) == GLOB_NOSPACE)
		return -ENOMEM;
	for (size_t i = 0; r == 0 && i < drop_ins.gl_pathc; i++)
		r = read_k3s_file(found, UNDER(UNDER(root, K3S_CONFIG ".d/"),
					       basename(drop_ins.gl_pathv[i])));
	return r;
}

static bool is_ours(const char *path)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, path, O_PATH);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 &&
	       (status.st_uid == 0 || status.st_uid == geteuid());
}

/*
 * These paths are guesses, so check who owns them: on another distribution, /home/kubernetes may be
 * a user's home.
 */
static bool is_mark(const char *root, const char *path)
{
	char directory[PATH_MAX];

	*strrchr(under(directory, root, path), '/') = '\0';
	return is_ours(UNDER(root, path)) && is_ours(directory);
}

static int add_path(struct cw_distribution *found, const char *root, const char *flag,
		    const char *path)
{
	return path && cw_file_exists(UNDER(root, path)) ? add(found, flag, path) : 0;
}

int cw_distribution_find(const char *root, struct cw_distribution *found)
{
	CW_AUTO_FREE char *flags = NULL;

	if (cw_file_read(AT_FDCWD, UNDER(root, MICROK8S_FLAGS), FLAGS_LIMIT, &flags, NULL) == 0)
		return add(found, "", "kubelet") ?: add_microk8s_flags(found, flags);
	for (size_t i = 0; i < CW_ARRAY_SIZE(layouts); i++) {
		const char *mark = layouts[i].mark ?: layouts[i].config ?: layouts[i].drop_ins;
		int r;

		if (!is_mark(root, mark))
			continue;
		r = add(found, "", "kubelet");
		if (r == 0 && strcmp(mark, K3S_AGENT) == 0)
			r = read_k3s_config(found, root);
		if (r == 0)
			r = add_path(found, root, "--config=", layouts[i].config);
		return r < 0 ? r : add_path(found, root, "--config-dir=", layouts[i].drop_ins);
	}
	return 0;
}

void cw_distribution_clear(struct cw_distribution *found)
{
	cw_free(&found->words);
}

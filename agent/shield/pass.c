#include "shield/pass.h"

#include <fcntl.h>
#include <string.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cgroup/cgroup.h"
#include "cgroup/nesting.h"

#define REQUESTED_WORKQUEUE_MASK "/sys/devices/virtual/workqueue/cpumask_requested"

void cw_shield_name_fault(json_t **list, json_t *name)
{
	*list = *list ?: json_array();
	(void)json_array_append_new(*list, name);
}

static bool is_hex(enum cw_setting_style style)
{
	return style == CW_MASK_HEX || style == CW_MASK_WORKQUEUE;
}

static int read_setting(const char *path, enum cw_setting_style style, struct cw_cpuset *cpus)
{
	CW_AUTO_FREE char *text = NULL;
	int r;

	if (style == CW_MASK_WORKQUEUE && cw_file_exists(CW_HOST_PATH(REQUESTED_WORKQUEUE_MASK)))
		path = REQUESTED_WORKQUEUE_MASK;
	r = cw_file_read(AT_FDCWD, CW_HOST_PATH(path), sizeof(struct cw_cpulist), &text, NULL);
	if (r < 0)
		return r;
	return is_hex(style) ? cw_cpumask_parse(text, cpus) : cw_cpuset_parse_possible(text, cpus);
}

/* On v1 a CPU that goes offline leaves every cpuset. */
static bool same_online(const struct cw_shield_pass *pass, const struct cw_cpuset *a,
			const struct cw_cpuset *b)
{
	struct cw_cpuset left = cw_cpuset_and(a, &pass->online);
	struct cw_cpuset right = cw_cpuset_and(b, &pass->online);

	return cw_cpuset_equal(&left, &right);
}

/* The last pass may have ended at any point between what it found and what it wanted. */
static bool recall(const struct cw_shield_pass *pass, const json_t *entry,
		   struct cw_shield_setting *setting)
{
	struct cw_cpuset found, wanted, both;

	if (cw_json_to_cpuset(cw_json_at(entry, "found"), &found) < 0 ||
	    cw_json_to_cpuset(cw_json_at(entry, "wanted"), &wanted) < 0)
		return false;
	both = cw_cpuset_or(&found, &wanted);
	return (same_online(pass, &setting->found, &wanted) ||
		same_online(pass, &setting->found, &found) ||
		same_online(pass, &setting->found, &both)) &&
	       cw_json_to_cpuset(cw_json_at(entry, "original"), &setting->original) == 0;
}

/* What someone else has written since is what they want back. */
static void find_original(struct cw_shield_pass *pass, const char *path,
			  struct cw_shield_setting *setting, const struct cw_shield_setting *parent)
{
	const json_t *entry = cw_json_at(pass->record.content, "masks", CW_PRINTABLE(path));

	setting->original = setting->found;
	if (entry && !recall(pass, entry, setting))
		setting->was_undone = cw_cpuset_overlaps(&setting->found, &pass->exclusive);
	else if (!entry && parent && parent->was_narrowed &&
		 cw_cpuset_equal(&setting->found, &parent->found))
		setting->original = parent->original;
	setting->was_narrowed = !cw_cpuset_equal(&setting->found, &setting->original);
}

static struct cw_cpuset narrow(const struct cw_shield_pass *pass,
			       const struct cw_shield_setting *setting,
			       const struct cw_shield_setting *parent)
{
	bool is_v1 = setting->style == CW_MASK_CPUSET_V1;
	struct cw_cpuset rest = cw_cpuset_minus(&pass->all, &pass->exclusive), kept;
	struct cw_cpuset bound =
		is_v1 && parent ? parent->wanted : cw_cpuset_and(&rest, &pass->online);

	if (cw_cpuset_is_empty(&setting->original))
		return setting->style == CW_MASK_CPUSET_V2 && !cw_shield_pass_lifts(pass)
			       ? rest
			       : setting->original;
	if (!is_v1 && !cw_cpuset_overlaps(&setting->original, &pass->exclusive))
		return setting->original;
	kept = is_v1 ? cw_cpuset_and(&setting->original, &bound)
		     : cw_cpuset_minus(&setting->original, &pass->exclusive);
	return cw_cpuset_overlaps(&kept, &bound) ? kept : bound;
}

static int append(struct cw_shield_pass *pass, const char *path, struct cw_shield_setting *setting,
		  struct cw_error *error)
{
	if (pass->count == pass->room) {
		struct cw_shield_setting *larger =
			reallocarray(pass->settings, 2 * pass->room + 16, sizeof(*larger));

		if (!larger)
			return cw_fail_oom(error);
		pass->settings = larger;
		pass->room = 2 * pass->room + 16;
	}
	setting->path = strdup(path);
	if (!setting->path)
		return cw_fail_oom(error);
	pass->settings[pass->count] = *setting;
	return (int)pass->count++;
}

int cw_shield_pass_add(struct cw_shield_pass *pass, const char *path, enum cw_setting_style style,
		       int parent_index, struct cw_error *error)
{
	const struct cw_shield_setting *parent =
		parent_index < 0 ? NULL : &pass->settings[parent_index];
	struct cw_shield_setting setting = { .style = style };
	int r = read_setting(path, style, &setting.found);

	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	find_original(pass, path, &setting, parent);
	setting.wanted = narrow(pass, &setting, parent);
	return append(pass, path, &setting, error);
}

/* A parent's path is the shorter. */
static int compare_lengths(const void *left, const void *right)
{
	const struct cw_shield_setting *a = left, *b = right;

	return (int)strlen(a->path) - (int)strlen(b->path);
}

int cw_shield_pass_release_others(struct cw_shield_pass *pass, enum cw_setting_style style,
				  struct cw_error *error)
{
	json_t *masks = cw_json_at(pass->record.content, "masks");
	json_auto_t *others = json_copy(masks);
	size_t listed = pass->count;
	const json_t *entry;
	const char *path;

	if (masks && !others)
		return cw_fail_oom(error);
	for (size_t i = 0; i < listed; i++)
		(void)json_object_del(others, CW_PRINTABLE(pass->settings[i].path));
	json_object_foreach(others, path, entry) {
		struct cw_shield_setting setting = { .style = style, .is_released = true };

		if (read_setting(path, style, &setting.found) < 0 ||
		    !recall(pass, entry, &setting) ||
		    cw_cpuset_equal(&setting.found, &setting.original))
			continue;
		setting.wanted = setting.original;
		if (append(pass, path, &setting, error) < 0)
			return -ENOMEM;
	}
	if (pass->count > listed)
		qsort(pass->settings, pass->count, sizeof(*pass->settings), compare_lengths);
	return 0;
}

static json_t *encode(const struct cw_shield_pass *pass)
{
	json_auto_t *masks = json_object();

	for (size_t i = 0; i < pass->count; i++) {
		const struct cw_shield_setting *setting = &pass->settings[i];
		json_t *entry =
			json_pack("{so so so}", "original", cw_json_from_cpuset(&setting->original),
				  "found", cw_json_from_cpuset(&setting->found), "wanted",
				  cw_json_from_cpuset(&setting->wanted));

		if (json_object_set_new(masks, CW_PRINTABLE(setting->path), entry) < 0)
			return NULL;
	}
	return CW_TAKE_PTR(masks);
}

int cw_shield_pass_save(struct cw_shield_pass *pass, struct cw_error *error)
{
	json_auto_t *masks = encode(pass);

	return masks ? cw_shield_record_save(&pass->record, masks, error) : cw_fail_oom(error);
}

static void count_write(struct cw_shield_pass *pass, const struct cw_shield_setting *setting,
			int result, struct cw_error *error)
{
	cw_log_debug("shield: %s from '%s' to '%s': %s", setting->path, CW_CPULIST(&setting->found),
		     CW_CPULIST(&setting->wanted), strerror(-result));
	pass->result.changed += result == 0;
	/* An interrupt that the kernel manages was never ours to put back. */
	if (cw_shield_pass_lifts(pass) && setting->style == CW_MASK_LIST &&
	    (result == -EIO || result == -EPERM))
		return;
	if (result == 0 || cw_cgroup_is_gone(result))
		return;
	cw_shield_name_fault(&pass->result.names.unmovable, pass->name(setting->path));
	if (pass->result.unmovable++ == 0)
		cw_error_format(error, "cannot write %s: %s", setting->path, strerror(-result));
}

static int write_setting(const struct cw_shield_pass *pass, const struct cw_shield_setting *setting)
{
	const char *path = CW_HOST_PATH(setting->path);
	CW_AUTO_CLOSE int fd = -1;

	if (is_hex(setting->style))
		return cw_file_write(
			AT_FDCWD, path,
			cw_cpumask_format(&setting->wanted, &(struct cw_cpulist){ "" }));
	if (!cw_cpuset_is_empty(&setting->wanted))
		return cw_file_write(AT_FDCWD, path, CW_CPULIST(&setting->wanted));
	fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? cw_errno() : cw_cgroup_clear_cpus(fd, &pass->all);
}

static int write_v1_cpusets(struct cw_shield_pass *pass, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = open(CW_HOST_PATH("/"), O_PATH | O_CLOEXEC);
	CW_AUTO_FREE struct cw_cpuset_move *moves = NULL;

	if (root_fd < 0)
		return cw_fail(error, cw_errno(), "cannot open the host's root directory: %m");
	moves = calloc(pass->count, sizeof(*moves));
	if (!moves)
		return cw_fail_oom(error);
	for (size_t i = 0; i < pass->count; i++) {
		const struct cw_shield_setting *setting = &pass->settings[i];

		moves[i] = (struct cw_cpuset_move){
			.file = setting->path + 1,
			.from = setting->found,
			.to = setting->wanted,
		};
	}
	cw_nesting_move(root_fd, moves, pass->count);
	for (size_t i = pass->count; i-- > 0;)
		if (!cw_cpuset_equal(&moves[i].from, &moves[i].to))
			count_write(pass, &pass->settings[i], moves[i].result, error);
	return 0;
}

static int write_settings(struct cw_shield_pass *pass, struct cw_error *error)
{
	/* A pass that has one v1 cpuset has nothing else. */
	if (pass->count > 0 && pass->settings[0].style == CW_MASK_CPUSET_V1)
		return write_v1_cpusets(pass, error);
	/* What one cpuset kept off the exclusive CPUs is narrowed by another before it lets go. */
	for (int is_released = 0; is_released <= 1; is_released++)
		for (size_t i = pass->count; i-- > 0;) {
			const struct cw_shield_setting *setting = &pass->settings[i];

			if (setting->is_released == is_released &&
			    !cw_cpuset_equal(&setting->found, &setting->wanted))
				count_write(pass, setting, write_setting(pass, setting), error);
		}
	return 0;
}

int cw_shield_pass_carry_out(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = cw_shield_pass_save(pass, error);

	for (size_t i = 0; i < pass->count; i++)
		if (pass->settings[i].was_undone)
			cw_shield_name_fault(&pass->result.names.undone,
					     pass->name(pass->settings[i].path));
	/* Putting back needs no record, and must work on a full file system. */
	if (r < 0 && !cw_shield_pass_lifts(pass))
		return r;
	r = write_settings(pass, error);
	if (r < 0)
		return r;
	return cw_shield_pass_lifts(pass) && pass->result.unmovable ? -EIO : 0;
}

void cw_shield_pass_clear(struct cw_shield_pass *pass)
{
	cw_affinities_restore(&pass->affinities);
	for (size_t i = 0; i < pass->count; i++)
		free(pass->settings[i].path);
	free(pass->settings);
	json_decref(pass->record.content);
}

#include "shield/pass.h"

#include <fcntl.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cgroup/cgroup.h"
#include "cgroup/nesting.h"

void cw_shield_name_fault(json_t **list, json_t *name)
{
	*list = *list ?: json_array();
	(void)json_array_append_new(*list, name);
}

static json_t *name_of(const struct cw_shield_pass *pass, const char *path)
{
	return pass->name ? pass->name(pass->site, path) : cw_json_from_text(path);
}

void cw_shield_pass_count_fault(struct cw_shield_pass *pass, const char *path,
				const struct cw_error *cause, struct cw_error *error)
{
	cw_shield_name_fault(&pass->result.names.unmovable, name_of(pass, path));
	if (pass->result.unmovable++ == 0)
		*error = *cause;
}

/* If someone else has written the setting since the last pass, that value is the new original. */
static void find_original(struct cw_shield_pass *pass, const char *path,
			  struct cw_shield_setting *setting, const struct cw_shield_setting *parent)
{
	const json_t *entry = cw_json_at(pass->record.content, "masks", CW_PRINTABLE(path));

	setting->original = setting->found;
	if (entry && !cw_setting_recall(setting, entry, &pass->online))
		setting->was_undone = setting->style != CW_SETTING_TEXT &&
				      cw_cpuset_overlaps(&setting->found.cpus, &pass->exclusive);
	else if (!entry && parent && cw_setting_values_equal(&setting->found, &parent->found))
		setting->original = parent->original;
}

static struct cw_cpuset narrow(const struct cw_shield_pass *pass,
			       const struct cw_shield_setting *setting,
			       const struct cw_shield_setting *parent)
{
	bool is_v1 = setting->style == CW_MASK_CPUSET_V1;
	struct cw_cpuset rest = cw_cpuset_minus(&pass->all, &pass->exclusive), kept;
	struct cw_cpuset bound =
		is_v1 && parent ? parent->wanted.cpus : cw_cpuset_and(&rest, &pass->online);
	const struct cw_cpuset *original = &setting->original.cpus;

	if (cw_cpuset_is_empty(original))
		return setting->style == CW_MASK_CPUSET_V2 && !cw_shield_pass_lifts(pass)
			       ? rest
			       : *original;
	if (!is_v1 && !cw_cpuset_overlaps(original, &pass->exclusive))
		return *original;
	kept = is_v1 ? cw_cpuset_and(original, &bound)
		     : cw_cpuset_minus(original, &pass->exclusive);
	if (cw_cpuset_overlaps(&kept, &bound))
		return kept;
	kept = cw_cpuset_minus(&bound, &pass->isolated);
	return cw_cpuset_is_empty(&kept) ? bound : kept;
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
	int r = cw_setting_read(pass->site, path, &setting);

	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	find_original(pass, path, &setting, parent);
	if (style == CW_SETTING_TEXT)
		setting.wanted = setting.original;
	else
		setting.wanted.cpus = narrow(pass, &setting, parent);
	return append(pass, path, &setting, error);
}

/* Sorts parents first, since a parent's path is shorter than its children's. */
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
	const char *key;

	if (masks && !others)
		return cw_fail_oom(error);
	for (size_t i = 0; i < listed; i++)
		(void)json_object_del(others, CW_PRINTABLE(pass->settings[i].path));
	json_object_foreach(others, key, entry) {
		struct cw_shield_setting setting = { .style = style, .is_released = true };
		int r = cw_setting_read(pass->site, key, &setting);
		char unescaped[PATH_MAX];
		const char *path = key;

		/* The record has each path in its printable form. */
		if (r == -ENOENT) {
			path = cw_text_unescape(unescaped, sizeof(unescaped), key);
			r = cw_setting_read(pass->site, path, &setting);
		}
		/*
		 * Going on would drop the setting from the record, so it would never be restored.
		 */
		if (cw_is_shortage(r))
			return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
		if (r < 0 || !cw_setting_recall(&setting, entry, &pass->online) ||
		    cw_setting_values_equal(&setting.found, &setting.original))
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

		if (json_object_set_new(masks, CW_PRINTABLE(setting->path),
					cw_setting_encode(setting)) < 0)
			return NULL;
	}
	return CW_TAKE_PTR(masks);
}

/*
 * The kernel takes a CPU out of masks when it goes offline or into a partition. If that happened
 * during the pass, those masks would be recorded as someone's choice, and never be restored.
 */
static bool has_lost_cpus(const struct cw_shield_pass *pass)
{
	struct cw_cpuset all;

	return !pass->values && cw_cgroup_read_all_cpus(pass->site->hierarchy, &all) == 0 &&
	       !cw_cpuset_is_subset(&pass->all, &all);
}

int cw_shield_pass_save(struct cw_shield_pass *pass, struct cw_error *error)
{
	json_auto_t *masks = encode(pass);

	if (has_lost_cpus(pass))
		return cw_fail(error, -EAGAIN, "a CPU has just gone offline or into a partition");
	return masks ? cw_shield_record_save(&pass->record, masks, error) : cw_fail_oom(error);
}

static void count_write(struct cw_shield_pass *pass, const struct cw_shield_setting *setting,
			int result, struct cw_error *error)
{
	struct cw_error cause;

	cw_log_debug("shield: %s from '%s' to '%s': %s", setting->path,
		     CW_SETTING_VALUE(setting, found), CW_SETTING_VALUE(setting, wanted),
		     strerror(-result));
	pass->result.changed += result == 0;
	/* A kernel-managed interrupt refuses every write, so there is nothing to restore. */
	if (cw_shield_pass_lifts(pass) && setting->style == CW_MASK_LIST &&
	    (result == -EIO || result == -EPERM))
		return;
	if (result == 0 || cw_cgroup_is_gone(result))
		return;
	cw_error_format(&cause, "cannot write %s: %s", setting->path, strerror(-result));
	cw_shield_pass_count_fault(pass, setting->path, &cause, error);
}

static int write_v1_cpusets(struct cw_shield_pass *pass, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = open(CW_SITE_PATH(pass->site, "/"), O_PATH | O_CLOEXEC);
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
			.from = setting->found.cpus,
			.to = setting->wanted.cpus,
		};
	}
	cw_nesting_move(root_fd, moves, pass->count);
	for (size_t i = pass->count; i-- > 0;)
		if (!cw_cpuset_equal(&moves[i].from, &moves[i].to))
			count_write(pass, &pass->settings[i], moves[i].result, error);
	return 0;
}

/*
 * sched_setaffinity() fails if its CPUs leave the cpuset meanwhile, and the service's start fails
 * with it.
 */
static bool could_break_start(const struct cw_shield_pass *pass, const char *cgroup)
{
	if (!pass->site->units_choices)
		return false;
	cw_choices_foreach(choice, pass->site->units_choices)
		if (choice->stops_start && cw_cpuset_overlaps(&choice->cpus, &pass->exclusive) &&
		    cw_choice_is_within(choice, cgroup) &&
		    cw_affinity_is_being_chosen(pass->site->hierarchy, choice->cgroup))
			return true;
	return false;
}

/* On an old kernel, the write could also undo the affinity that a service is just setting. */
static bool must_wait(struct cw_shield_pass *pass, const struct cw_shield_setting *setting)
{
	const char *mount = pass->site->hierarchy->mounts[CW_CONTROLLER_CPUSET].path;
	char cgroup[CW_CGROUP_PATH_SIZE];

	if (setting->style != CW_MASK_CPUSET_V2 ||
	    !cw_text_copy(cgroup, sizeof(cgroup), cw_text_after(setting->path, mount) ?: "") ||
	    !cw_cgroup_path_ascend(cgroup) ||
	    (cw_affinities_save_new(&pass->affinities, cgroup) &&
	     !could_break_start(pass, cgroup)) ||
	    cw_shield_pass_lifts(pass))
		return false;
	pass->result.must_repeat = true;
	return true;
}

static int write_settings(struct cw_shield_pass *pass, struct cw_error *error)
{
	/* v1 cpusets are never mixed with other settings in one pass. */
	if (pass->count > 0 && pass->settings[0].style == CW_MASK_CPUSET_V1)
		return write_v1_cpusets(pass, error);
	/*
	 * Narrow the covered cpusets before restoring the released ones, so that nothing reaches
	 * the exclusive CPUs in between.
	 */
	for (int is_released = 0; is_released <= 1; is_released++)
		for (size_t i = pass->count; i-- > 0;) {
			const struct cw_shield_setting *setting = &pass->settings[i];

			if (setting->is_released == is_released &&
			    cw_setting_is_to_change(setting) && !must_wait(pass, setting))
				count_write(pass, setting,
					    cw_setting_write(pass->site, setting, &pass->all),
					    error);
		}
	return 0;
}

int cw_shield_pass_carry_out(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = cw_shield_pass_save(pass, error);

	for (size_t i = 0; i < pass->count; i++)
		if (pass->settings[i].was_undone)
			cw_shield_name_fault(&pass->result.names.undone,
					     name_of(pass, pass->settings[i].path));
	/* Restoring needs no record, and must work on a full file system. */
	if (r == -EAGAIN || (r < 0 && !cw_shield_pass_lifts(pass)))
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

/* docs/shields.md describes the record. */
#include "shield/pass.h"

#include <fcntl.h>
#include <string.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/text.h"
#include "cgroup/cgroup.h"

#define VERSION 1
#define RECORD_LIMIT (16 * 1024 * 1024)

int cw_shield_plan_load(struct cw_shield_plan *plan, struct cw_error *error)
{
	CW_AUTO_FREE char *text = NULL;
	size_t size;
	int r = cw_file_read(plan->site->state_fd, plan->record_file, RECORD_LIMIT, &text, &size);

	if (r < 0)
		return r == -ENOENT ? 0
				    : cw_fail(error, r, "cannot read %s: %s", plan->record_file,
					      strerror(-r));
	plan->record = json_loadb(text, size, 0, NULL);
	if (json_integer_value(cw_json_at(plan->record, "version")) != VERSION)
		return cw_fail(error, -EBADMSG,
			       "%s in the state directory is damaged, or from a newer release; run "
			       "that release, or put its settings back by hand and remove it",
			       plan->record_file);
	return 0;
}

static int read_mask(const char *path, enum cw_mask_style style, struct cw_cpuset *cpus)
{
	CW_AUTO_FREE char *text = NULL;
	int r = cw_file_read(AT_FDCWD, CW_HOST_PATH(path), sizeof(struct cw_cpulist), &text, NULL);

	if (r < 0)
		return r;
	return style == CW_MASK_HEX ? cw_cpumask_parse(text, cpus) : cw_cpuset_parse(text, cpus);
}

/* On v1 a CPU that goes offline leaves every cpuset. */
static bool same_online(const struct cw_shield_plan *plan, const struct cw_cpuset *a,
			const struct cw_cpuset *b)
{
	struct cw_cpuset left = cw_cpuset_and(a, &plan->online);
	struct cw_cpuset right = cw_cpuset_and(b, &plan->online);

	return cw_cpuset_equal(&left, &right);
}

/* The last pass may have ended at any point between what it found and what it wanted. */
static bool recall(const struct cw_shield_plan *plan, const json_t *entry, struct cw_mask *mask)
{
	struct cw_cpuset found, wanted, both;

	if (cw_json_to_cpuset(cw_json_at(entry, "found"), &found) < 0 ||
	    cw_json_to_cpuset(cw_json_at(entry, "wanted"), &wanted) < 0)
		return false;
	both = cw_cpuset_or(&found, &wanted);
	return (same_online(plan, &mask->found, &wanted) ||
		same_online(plan, &mask->found, &found) ||
		same_online(plan, &mask->found, &both)) &&
	       cw_json_to_cpuset(cw_json_at(entry, "original"), &mask->original) == 0;
}

/* What someone else has written since is what they want back. */
static void find_original(struct cw_shield_plan *plan, struct cw_mask *mask,
			  const struct cw_mask *parent)
{
	const json_t *entry = cw_json_at(plan->record, "masks", CW_PRINTABLE(mask->path));

	mask->original = mask->found;
	if (entry && !recall(plan, entry, mask))
		plan->result.undone += cw_cpuset_overlaps(&mask->found, &plan->exclusive);
	else if (!entry && parent && parent->was_narrowed &&
		 cw_cpuset_equal(&mask->found, &parent->found))
		mask->original = parent->original;
	mask->was_narrowed = !cw_cpuset_equal(&mask->found, &mask->original);
}

static struct cw_cpuset narrow(const struct cw_shield_plan *plan, const struct cw_mask *mask,
			       const struct cw_mask *parent)
{
	bool is_v1 = mask->style == CW_MASK_CPUSET_V1;
	struct cw_cpuset rest = cw_cpuset_minus(&plan->all, &plan->exclusive), kept;
	struct cw_cpuset bound =
		is_v1 && parent ? parent->wanted : cw_cpuset_and(&rest, &plan->online);

	if (cw_cpuset_is_empty(&mask->original))
		return mask->style == CW_MASK_CPUSET_V2 && !cw_shield_plan_lifts(plan)
			       ? rest
			       : mask->original;
	if (!is_v1 && !cw_cpuset_overlaps(&mask->original, &plan->exclusive))
		return mask->original;
	kept = is_v1 ? cw_cpuset_and(&mask->original, &bound)
		     : cw_cpuset_minus(&mask->original, &plan->exclusive);
	return cw_cpuset_overlaps(&kept, &bound) ? kept : bound;
}

int cw_shield_plan_add(struct cw_shield_plan *plan, const char *path, enum cw_mask_style style,
		       int parent_index)
{
	struct cw_mask mask = { .style = style };
	const struct cw_mask *parent;
	int r = read_mask(path, style, &mask.found);

	if (r < 0)
		return r;
	if (plan->count == plan->room) {
		struct cw_mask *larger =
			reallocarray(plan->masks, 2 * plan->room + 16, sizeof(*larger));

		if (!larger)
			return -ENOMEM;
		plan->masks = larger;
		plan->room = 2 * plan->room + 16;
	}
	mask.path = strdup(path);
	if (!mask.path)
		return -ENOMEM;
	parent = parent_index < 0 ? NULL : &plan->masks[parent_index];
	find_original(plan, &mask, parent);
	mask.wanted = narrow(plan, &mask, parent);
	plan->masks[plan->count] = mask;
	return (int)plan->count++;
}

static json_t *encode(const struct cw_shield_plan *plan)
{
	json_auto_t *masks = json_object();

	for (size_t i = 0; i < plan->count; i++) {
		const struct cw_mask *mask = &plan->masks[i];
		json_t *entry =
			json_pack("{so so so}", "original", cw_json_from_cpuset(&mask->original),
				  "found", cw_json_from_cpuset(&mask->found), "wanted",
				  cw_json_from_cpuset(&mask->wanted));

		if (json_object_set_new(masks, CW_PRINTABLE(mask->path), entry) < 0)
			return NULL;
	}
	return json_pack("{si sO}", "version", VERSION, "masks", masks);
}

int cw_shield_plan_save(struct cw_shield_plan *plan, struct cw_error *error)
{
	json_auto_t *record = encode(plan);
	CW_AUTO_FREE char *text = NULL;
	int r;

	if (json_equal(record, plan->record))
		return 0;
	text = json_dumps(record, JSON_INDENT(1));
	r = text ? cw_file_replace(plan->site->state_fd, plan->record_file, text, strlen(text))
		 : -ENOMEM;
	return r < 0 ? cw_fail(error, r, "cannot save %s: %s", plan->record_file, strerror(-r)) : 0;
}

static int write_mask(const struct cw_shield_plan *plan, const struct cw_mask *mask,
		      const struct cw_cpuset *cpus)
{
	const char *path = CW_HOST_PATH(mask->path);
	int r;

	if (mask->style == CW_MASK_HEX)
		return cw_file_write(AT_FDCWD, path,
				     cw_cpumask_format(cpus, &(struct cw_cpulist){ "" }));
	if (!cw_cpuset_is_empty(cpus))
		return cw_file_write(AT_FDCWD, path, CW_CPULIST(cpus));
	/* Most kernels will not empty a cpuset that has tasks; all CPUs come to the same. */
	r = cw_file_write(AT_FDCWD, path, "\n");
	return r == -ENOSPC ? cw_file_write(AT_FDCWD, path, CW_CPULIST(&plan->all)) : r;
}

int cw_shield_plan_carry_out(struct cw_shield_plan *plan, struct cw_error *error)
{
	int r = cw_shield_plan_save(plan, error);

	/* Putting back needs no record, and must work on a full file system. */
	if (r < 0 && !cw_shield_plan_lifts(plan))
		return r;
	/* Grow from the top, and shrink from the bottom. */
	for (size_t i = 0; i < plan->count; i++) {
		const struct cw_mask *mask = &plan->masks[i];
		struct cw_cpuset both = cw_cpuset_or(&mask->found, &mask->wanted);

		if (mask->style == CW_MASK_CPUSET_V1 && !cw_cpuset_equal(&both, &mask->found))
			(void)write_mask(plan, mask, &both);
	}
	for (size_t i = plan->count; i-- > 0;) {
		const struct cw_mask *mask = &plan->masks[i];

		if (cw_cpuset_equal(&mask->found, &mask->wanted))
			continue;
		r = write_mask(plan, mask, &mask->wanted);
		plan->result.changed += r == 0;
		/* An interrupt that the kernel manages was never ours to put back. */
		if (cw_shield_plan_lifts(plan) && mask->style == CW_MASK_LIST &&
		    (r == -EIO || r == -EPERM))
			continue;
		if (r < 0 && !cw_cgroup_is_gone(r) && plan->result.unmovable++ == 0)
			cw_error_format(error, "cannot write %s: %s", mask->path, strerror(-r));
	}
	return cw_shield_plan_lifts(plan) && plan->result.unmovable ? -EIO : 0;
}

void cw_shield_plan_clear(struct cw_shield_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		free(plan->masks[i].path);
	free(plan->masks);
	json_decref(plan->record);
}

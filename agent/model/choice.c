#include "model/choice.h"

#include <string.h>

#include "base/cgroup_path.h"

/* Limits the choices that are not firm: any user can make them, and each slows later additions. */
#define SOFT_LIMIT 1024

static bool repeats(const struct cw_choice *choice, const struct cw_choice *known)
{
	return cw_cpuset_equal(&choice->cpus, &known->cpus) &&
	       strcmp(choice->who, known->who) == 0 &&
	       (choice->kind == CW_CHOICE_AFFINITY ? !cw_choice_is_of_memory(known)
						   : choice->kind == known->kind) &&
	       known->is_firm >= choice->is_firm;
}

int cw_choices_add(struct cw_choices *choices, const struct cw_choice *choice)
{
	CW_AUTO_FREE char *texts = NULL;
	struct cw_choice *added;

	if (cw_cpuset_is_empty(&choice->cpus) || (!choice->is_firm && choices->count >= SOFT_LIMIT))
		return 0;
	for (size_t i = choices->count; i-- > 0;)
		if (repeats(choice, &choices->each[i]))
			return 0;
	texts = malloc(strlen(choice->cgroup) + strlen(choice->who) + strlen(choice->how) + 3);
	added = texts ? reallocarray(choices->each, choices->count + 1, sizeof(*added)) : NULL;
	if (!added)
		return -ENOMEM;
	choices->each = added;
	added += choices->count++;
	*added = *choice;

	/* One allocation holds all three strings. */
	added->who = stpcpy(texts, choice->cgroup) + 1;
	added->how = stpcpy((char *)added->who, choice->who) + 1;
	stpcpy((char *)added->how, choice->how);
	added->cgroup = CW_TAKE_PTR(texts);
	return 0;
}

int cw_choices_add_all(struct cw_choices *choices, const struct cw_choices *more)
{
	cw_choices_foreach(choice, more)
		if (cw_choices_add(choices, choice) < 0)
			return -ENOMEM;
	return 0;
}

bool cw_choices_remove(struct cw_choices *choices, const char *who)
{
	size_t kept = 0;

	cw_choices_foreach(choice, choices)
		if (strcmp(choice->who, who) == 0)
			free((char *)choice->cgroup);
		else
			choices->each[kept++] = *choice;
	return CW_TAKE(choices->count, kept) != kept;
}

void cw_choices_clear(struct cw_choices *choices)
{
	cw_choices_foreach(choice, choices)
		free((char *)choice->cgroup);
	cw_free(&choices->each);
	choices->count = 0;
}

bool cw_choice_is_within(const struct cw_choice *choice, const char *cgroup)
{
	return *cgroup && cw_cgroup_path_is_within(choice->cgroup, cgroup);
}

bool cw_choice_is_above(const struct cw_choice *choice, const char *cgroup)
{
	return strlen(choice->cgroup) > 1 && cw_cgroup_path_is_within(cgroup, choice->cgroup) &&
	       strcmp(cgroup, choice->cgroup) != 0;
}

bool cw_choice_is_met(const struct cw_choice *choice, const struct cw_cpuset *cpus)
{
	return choice->needs_all ? cw_cpuset_is_subset(&choice->cpus, cpus)
				 : cw_cpuset_overlaps(&choice->cpus, cpus);
}

struct cw_error cw_choice_describe_loss(const struct cw_choice *choice,
					const struct cw_cpuset *lost, const struct cw_cpuset *rest)
{
	const char *harm = choice->stops_start ? ", so it will fail to start"
					       : ", which leaves it none of its own";
	struct cw_error text;

	cw_error_format(&text, "%.300s %.200s, and loses CPU%s %.100s%s", choice->who, choice->how,
			cw_cpuset_count(lost) == 1 ? "" : "s", CW_CPULIST(lost),
			cw_choice_is_met(choice, rest) ? "" : harm);
	return text;
}

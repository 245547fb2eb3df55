#include "model/subject.h"

#include <string.h>

struct cw_subject *cw_subjects_find(const struct cw_subjects *subjects, const char *pod_uid,
				    const char *name)
{
	cw_subjects_foreach(subject, subjects)
		if (strcmp(subject->identity.pod_uid, pod_uid) == 0 &&
		    (!name || strcmp(subject->identity.name, name) == 0))
			return subject;
	return NULL;
}

struct cw_subject *cw_subjects_get(struct cw_subjects *subjects, const struct cw_identity *identity)
{
	struct cw_subject *subject = cw_subjects_find(subjects, identity->pod_uid, identity->name);

	if (subject)
		return subject;
	subject = reallocarray(subjects->each, subjects->count + 1, sizeof(*subject));
	if (!subject)
		return NULL;
	subjects->each = subject;
	subject += subjects->count++;
	*subject = (struct cw_subject){ *identity, "", .placed_ticks = CW_PLACED_UNKNOWN };
	return subject;
}

void cw_subjects_clear(struct cw_subjects *subjects)
{
	cw_subjects_foreach(subject, subjects)
		json_decref(subject->conditions);
	cw_free(&subjects->each);
	subjects->count = 0;
}

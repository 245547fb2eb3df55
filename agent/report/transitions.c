#include "report/transitions.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"

enum state {
	UNSEEN,
	HOLDS,
	DOUBTED,
	KNOWN_FALSE,
};

/*
 * Other Events already say that a container has got too few CPUs, that it was placed late, and that
 * the host is not shielded. Those conditions need no Event if they are false from the start.
 */
static bool is_news_at_first(const struct cw_subject *subject, const char *type)
{
	return strcmp(type, "MemoryLocal") == 0 ||
	       (strcmp(type, "Placed") == 0 && !subject->shortage);
}

static enum state next_state(enum state state, const struct cw_subject *subject,
			     const json_t *condition)
{
	const json_t *status = cw_json_at(condition, "status");

	if (!json_is_false(status))
		return json_is_true(status) ? HOLDS : state == KNOWN_FALSE ? KNOWN_FALSE : UNSEEN;
	if (state == HOLDS ||
	    (state == UNSEEN && is_news_at_first(subject, cw_json_text(condition, "type"))))
		return DOUBTED;
	return KNOWN_FALSE;
}

bool cw_transitions_take(struct cw_transitions *transitions, const struct cw_subjects *subjects)
{
	json_auto_t *before = CW_TAKE(transitions->states, json_object());
	bool has_doubts = false;
	const json_t *each;
	size_t i;

	cw_subjects_foreach(subject, subjects)
		json_array_foreach(subject->conditions, i, each) {
			char key[3 * CW_NAME_SIZE];
			enum state old, new;

			snprintf(key, sizeof(key), "%s/%s/%.32s", subject->identity.pod_uid,
				 subject->identity.name, cw_json_text(each, "type"));
			old = (enum state)json_integer_value(json_object_get(before, key));
			new = next_state(old, subject, each);
			(void)json_object_set_new_nocheck(transitions->states, key,
							  json_integer(new));
			has_doubts |= new == DOUBTED;
			if (old == DOUBTED && new == KNOWN_FALSE)
				transitions->turned_false(transitions->context, subject, each);
		}
	return has_doubts;
}

void cw_transitions_clear(struct cw_transitions *transitions)
{
	json_decref(CW_TAKE_PTR(transitions->states));
}

#include "report/recent.h"

#include <string.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/index.h"
#include "base/json.h"

/* Events are kept as text, which takes a fifth of the memory of parsed JSON. */
struct entry {
	TAILQ_ENTRY(entry) link;
	STAILQ_ENTRY(entry) class_link;
	int64_t number;
	char text[];
};

struct cw_recent {
	TAILQ_HEAD(, entry) entries;
	struct {
		STAILQ_HEAD(, entry) entries;
		int64_t count;
	} classes[CW_EVENT_CLASSES];
	int64_t first_cursor;
	int64_t cursor;
};

struct cw_recent *cw_recent_new(void)
{
	struct cw_recent *recent = calloc(1, sizeof(*recent));

	if (!recent)
		return NULL;
	TAILQ_INIT(&recent->entries);
	for (int class = 0; class < CW_EVENT_CLASSES; class ++)
		STAILQ_INIT(&recent->classes[class].entries);
	/* Start at the time in microseconds, which is above every cursor of an earlier agent. */
	recent->first_cursor = recent->cursor = (int64_t)(cw_now() / CW_MICROSECOND);
	return recent;
}

void cw_recent_free(struct cw_recent **recent)
{
	if (!*recent)
		return;
	cw_tailq_foreach_safe(entry, &(*recent)->entries, link)
		free(entry);
	cw_free(recent);
}

static void drop_oldest(struct cw_recent *recent, enum cw_event_class class)
{
	struct entry *oldest = STAILQ_FIRST(&recent->classes[class].entries);

	STAILQ_REMOVE_HEAD(&recent->classes[class].entries, class_link);
	TAILQ_REMOVE(&recent->entries, oldest, link);
	recent->classes[class].count--;
	free(oldest);
}

void cw_recent_add(struct cw_recent *recent, const json_t *event, enum cw_event_class class)
{
	CW_AUTO_FREE char *text = json_dumps(event, CW_JSON_LINE);
	struct entry *entry = text ? malloc(sizeof(*entry) + strlen(text) + 1) : NULL;

	recent->cursor++;
	if (!entry)
		return;
	entry->number = recent->cursor;
	memcpy(entry->text, text, strlen(text) + 1);
	TAILQ_INSERT_TAIL(&recent->entries, entry, link);
	STAILQ_INSERT_TAIL(&recent->classes[class].entries, entry, class_link);
	if (++recent->classes[class].count > CW_RECENT_ROOM)
		drop_oldest(recent, class);
}

json_t *cw_recent_page(const struct cw_recent *recent, int64_t after, int64_t last)
{
	const struct entry *entry = TAILQ_FIRST(&recent->entries);
	json_auto_t *events = json_array();
	int64_t left = 0, cursor, missed = 0;

	for (int class = 0; class < CW_EVENT_CLASSES; class ++)
		left += recent->classes[class].count;
	while (entry && (entry->number <= after || (last >= 0 && left > last))) {
		entry = TAILQ_NEXT(entry, link);
		left--;
	}
	for (; entry && json_array_size(events) < CW_RECENT_PAGE; entry = TAILQ_NEXT(entry, link))
		if (json_array_append_new(events, json_loads(entry->text, 0, NULL)) < 0)
			return NULL;

	cursor = entry ? entry->number - 1 : recent->cursor;
	if (after >= recent->first_cursor && after < cursor && last < 0)
		missed = cursor - after - (int64_t)json_array_size(events);
	return json_pack("{sO sI sb sI}", "events", events, "cursor", (json_int_t)cursor, "more",
			 entry != NULL, "missed", (json_int_t)missed);
}

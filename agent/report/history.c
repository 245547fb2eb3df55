#include "report/history.h"

#include <string.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/index.h"
#include "base/json.h"

/* As text, an event takes a fifth of the memory. */
struct entry {
	TAILQ_ENTRY(entry) link;
	STAILQ_ENTRY(entry) shelf_link;
	int64_t number;
	char text[];
};

struct cw_history {
	TAILQ_HEAD(, entry) entries;
	struct {
		STAILQ_HEAD(, entry) entries;
		int64_t count;
	} shelves[CW_HISTORY_SHELVES];
	int64_t first_cursor;
	int64_t cursor;
};

struct cw_history *cw_history_new(void)
{
	struct cw_history *history = calloc(1, sizeof(*history));

	if (!history)
		return NULL;
	TAILQ_INIT(&history->entries);
	for (int shelf = 0; shelf < CW_HISTORY_SHELVES; shelf++)
		STAILQ_INIT(&history->shelves[shelf].entries);
	/* No agent has had more than one event a microsecond. */
	history->first_cursor = history->cursor = (int64_t)(cw_now() / CW_MICROSECOND);
	return history;
}

void cw_history_free(struct cw_history **history)
{
	if (!*history)
		return;
	cw_tailq_foreach_safe(entry, &(*history)->entries, link)
		free(entry);
	cw_free(history);
}

static void drop_oldest(struct cw_history *history, enum cw_history_shelf shelf)
{
	struct entry *oldest = STAILQ_FIRST(&history->shelves[shelf].entries);

	STAILQ_REMOVE_HEAD(&history->shelves[shelf].entries, shelf_link);
	TAILQ_REMOVE(&history->entries, oldest, link);
	history->shelves[shelf].count--;
	free(oldest);
}

void cw_history_add(struct cw_history *history, const json_t *event, enum cw_history_shelf shelf)
{
	CW_AUTO_FREE char *text = json_dumps(event, CW_JSON_LINE);
	struct entry *entry = text ? malloc(sizeof(*entry) + strlen(text) + 1) : NULL;

	history->cursor++;
	if (!entry)
		return;
	entry->number = history->cursor;
	memcpy(entry->text, text, strlen(text) + 1);
	TAILQ_INSERT_TAIL(&history->entries, entry, link);
	STAILQ_INSERT_TAIL(&history->shelves[shelf].entries, entry, shelf_link);
	if (++history->shelves[shelf].count > CW_HISTORY_ROOM)
		drop_oldest(history, shelf);
}

json_t *cw_history_page(const struct cw_history *history, int64_t after, int64_t last)
{
	const struct entry *entry = TAILQ_FIRST(&history->entries);
	json_auto_t *events = json_array();
	int64_t left = 0, cursor, missed = 0;

	for (int shelf = 0; shelf < CW_HISTORY_SHELVES; shelf++)
		left += history->shelves[shelf].count;
	while (entry && (entry->number <= after || (last >= 0 && left > last))) {
		entry = TAILQ_NEXT(entry, link);
		left--;
	}
	for (; entry && json_array_size(events) < CW_HISTORY_PAGE; entry = TAILQ_NEXT(entry, link))
		if (json_array_append_new(events, json_loads(entry->text, 0, NULL)) < 0)
			return NULL;

	cursor = entry ? entry->number - 1 : history->cursor;
	if (after >= history->first_cursor && after < cursor && last < 0)
		missed = cursor - after - (int64_t)json_array_size(events);
	return json_pack("{sO sI sb sI}", "events", events, "cursor", (json_int_t)cursor, "more",
			 entry != NULL, "missed", (json_int_t)missed);
}

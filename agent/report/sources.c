#include "report/sources.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "report/stamp.h"

#define STACKS_PER_RECORD 2
/* No record of ours has as many. */
#define MAX_READ 64

void cw_source_clear(struct cw_source *source)
{
	json_decref(CW_TAKE_PTR(source->workload));
	json_decref(CW_TAKE_PTR(source->stack));
}

void cw_source_list_clear(struct cw_source_list *list)
{
	while (list->count)
		cw_source_clear(&list->each[--list->count]);
	cw_free(&list->each);
}

static bool is_same(const struct cw_source *a, const struct cw_source *b)
{
	return a->loss == b->loss && a->reason == b->reason &&
	       strcmp(a->function.name, b->function.name) == 0 &&
	       strcmp(a->command, b->command) == 0 &&
	       (a->workload == b->workload || json_equal(a->workload, b->workload));
}

static int by_harm(const void *first, const void *second)
{
	const struct cw_source *a = first, *b = second;

	if (a->delayed_ns != b->delayed_ns)
		return a->delayed_ns < b->delayed_ns ? 1 : -1;
	return (a->lost_ns < b->lost_ns) - (a->lost_ns > b->lost_ns);
}

/*
 * An empty entry for a new source, or NULL if the list is full of worse ones. The last source of
 * each kind of loss is never evicted for another kind.
 */
static struct cw_source *make_room(struct cw_source_list *list, const struct cw_source *source,
				   size_t room)
{
	size_t of_kind[CW_LOSS_COUNT] = { 0 };
	struct cw_source *least = NULL;

	if (list->count < room) {
		struct cw_source *grown = reallocarray(list->each, list->count + 1, sizeof(*grown));

		list->each = grown ?: list->each;
		return grown ? &grown[list->count++] : NULL;
	}
	for (size_t i = 0; i < list->count; i++)
		of_kind[list->each[i].loss]++;
	for (struct cw_source *each = list->each; each < list->each + list->count; each++)
		if ((of_kind[each->loss] > 1 || each->loss == source->loss) &&
		    (!least || by_harm(each, least) > 0))
			least = each;
	if (!least || (of_kind[source->loss] && by_harm(source, least) >= 0))
		return NULL;
	cw_source_clear(least);
	return least;
}

void cw_source_list_add(struct cw_source_list *list, const struct cw_source *source, double share,
			size_t room)
{
	struct cw_source part = *source, *entry;

	part.count *= share;
	part.lost_ns = (uint64_t)((double)part.lost_ns * share);
	part.delayed_ns = (uint64_t)((double)part.delayed_ns * share);
	for (size_t i = 0; i < list->count; i++) {
		entry = &list->each[i];
		if (!is_same(entry, &part))
			continue;
		if (part.stack && (!entry->stack || part.lost_ns > entry->lost_ns))
			json_decref(CW_TAKE(entry->stack, json_incref(part.stack)));
		entry->count += part.count;
		entry->lost_ns += part.lost_ns;
		entry->delayed_ns += part.delayed_ns;
		return;
	}
	entry = make_room(list, &part, room);
	if (!entry)
		return;
	*entry = part;
	json_incref(entry->workload);
	json_incref(entry->stack);
}

void cw_source_list_sort(const struct cw_source_list *list)
{
	if (list->count)
		qsort(list->each, list->count, sizeof(*list->each), by_harm);
}

static json_t *text_json(const char *text)
{
	return *text ? cw_json_from_text(text) : NULL;
}

/* The sources of a record, as far as they fit. */
struct packing {
	json_t *array;
	size_t bytes_left;
	int stacks_left;
};

static void pack(struct packing *packing, const struct cw_source *source)
{
	json_t *stack = packing->stacks_left ? source->stack : NULL;
	json_auto_t *entry = json_pack(
		"{ss ss* so* so* sO* sI so so* sO*}", "kind", cw_loss_kinds[source->loss].name,
		"reason", cw_reasons[source->reason].name, "function",
		text_json(source->function.name), "command", text_json(source->command), "workload",
		source->workload, "count", (json_int_t)llround(source->count), "lost",
		cw_record_time(source->lost_ns), "delayed",
		source->delayed_ns ? cw_record_time(source->delayed_ns) : NULL, "stack", stack);
	size_t size = json_dumpb(entry, NULL, 0, CW_JSON_LINE) + 1;

	if (size > packing->bytes_left && json_object_del(entry, "stack") == 0)
		size = json_dumpb(entry, NULL, 0, CW_JSON_LINE) + 1;
	if (size > packing->bytes_left || json_array_append(packing->array, entry) < 0)
		return;
	packing->bytes_left -= size;
	packing->stacks_left -= cw_json_at(entry, "stack") != NULL;
}

/* The worst of each kind goes in first, so that no kind is left without an author. */
json_t *cw_source_list_to_json(const struct cw_source_list *list, size_t size)
{
	struct packing packing = { list->count ? json_array() : NULL, size, STACKS_PER_RECORD };

	cw_source_list_sort(list);
	for (int pass = 0; pass < 2; pass++) {
		bool is_seen[CW_LOSS_COUNT] = { false };

		for (size_t i = 0; i < list->count; i++)
			if (CW_TAKE(is_seen[list->each[i].loss], true) == pass)
				pack(&packing, &list->each[i]);
	}
	return packing.array;
}

void cw_source_list_from_json(const json_t *array, struct cw_source_list *list)
{
	const json_t *each;
	size_t i;

	json_array_foreach(array, i, each) {
		json_t *workload = cw_json_at(each, "workload"), *stack = cw_json_at(each, "stack");
		struct cw_source source = {
			.loss = cw_loss_named(cw_json_text(each, "kind")),
			.reason = cw_reason_named(cw_json_text(each, "reason")),
			.workload = json_is_string(workload) ? workload : NULL,
			.count = fmin(fmax(json_number_value(cw_json_at(each, "count")), 0), 1e15),
			.lost_ns = cw_record_ns(each, "lost"),
			.delayed_ns = cw_record_ns(each, "delayed"),
			.stack = json_is_array(stack) ? stack : NULL,
		};

		(void)cw_text_copy(source.function.name, sizeof(source.function.name),
				   cw_json_text(each, "function"));
		(void)cw_text_copy(source.command, sizeof(source.command),
				   cw_json_text(each, "command"));
		if (source.loss < CW_LOSS_COUNT)
			cw_source_list_add(list, &source, 1, MAX_READ);
	}
}

json_t *cw_source_describe(const struct cw_source *source)
{
	return json_pack("{so? so? sO? sI so so ss? sO?}", "function",
			 text_json(source->function.name), "command", text_json(source->command),
			 "workload", source->workload, "count", (json_int_t)ceil(source->count),
			 "seconds", cw_json_from_duration(source->lost_ns), "delayed_seconds",
			 cw_json_from_duration(source->delayed_ns), "reason",
			 cw_reasons[source->reason].name, "stack", source->stack);
}

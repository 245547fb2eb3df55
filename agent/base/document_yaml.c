/*
 * Builds the tree from libyaml's events. An alias shares its anchor's value, so it costs no memory,
 * but it counts in full against the limits because readers will walk it.
 */
#include "base/document_syntax.h"

#include <string.h>
#include <yaml.h>

#define MERGE_KEY "<<"
#define NO_BREAK_SPACE "\xc2\xa0"

/* The size of a subtree, with aliases expanded. */
struct extent {
	json_int_t values, bytes, height;
};

struct loader {
	struct cw_document *document;
	struct cw_syntax_error *error;
	yaml_parser_t parser;
	yaml_event_t event; /* the next one to be used */
	json_t *anchors;    /* name: [value, and the members of its extent] */
	json_int_t values, bytes;
	json_int_t depth, deepest;
};

#define fail_at(loader, at, ...)                                                                   \
	((loader)->error->line = (at), cw_fail(&(loader)->error->cause, -EINVAL, __VA_ARGS__))

static int load_value(struct loader *loader, size_t line, json_t **value);

static size_t current_line(const struct loader *loader)
{
	return loader->event.start_mark.line + 1;
}

static const char *line_text(const struct cw_document *document, size_t line)
{
	const char *text = document->text;

	for (const char *end; line > 1 && (end = strchr(text, '\n')); line--)
		text = end + 1;
	return text;
}

static const char *cure_for(const char *line)
{
	size_t length = strcspn(line, "\n");

	if (line[strspn(line, " ")] == '\t')
		return "; indent with spaces, not tabs";
	if (strncmp(line, "```", 3) == 0)
		return "; remove the Markdown fence";
	if (memmem(line, length, "{{", 2))
		return "; if this is a template, render it first";
	if (memmem(line, length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
		return "; replace the no-break spaces (U+00A0) with plain ones";
	if (strncmp(line + strspn(line, " "), "//", 2) == 0)
		return "; remove the // comment";
	return NULL;
}

/*
 * Libyaml's messages do not help with the commonest mistakes, so add a hint. Libyaml may notice a
 * mistake one line late, so the line before is checked too.
 */
static const char *likely_cure(const struct cw_document *document, size_t line)
{
	return cure_for(line_text(document, line)) ?: cure_for(line_text(document, line - 1)) ?: "";
}

static int advance(struct loader *loader)
{
	const yaml_parser_t *parser = &loader->parser;
	size_t line;

	yaml_event_delete(&loader->event);
	if (yaml_parser_parse(&loader->parser, &loader->event))
		return 0;
	if (parser->error == YAML_MEMORY_ERROR)
		return -ENOMEM;
	if (parser->error == YAML_READER_ERROR)
		return fail_at(loader,
			       cw_document_line_at(loader->document, parser->problem_offset),
			       "%s; save the file as plain UTF-8 text", parser->problem);

	line = parser->problem_mark.line + 1;
	if (parser->context && parser->context_mark.line + 1 != line)
		return fail_at(loader, line, "not valid YAML: %s %s from line %zu%s",
			       parser->problem, parser->context, parser->context_mark.line + 1,
			       likely_cure(loader->document, line));
	return fail_at(loader, line, "not valid YAML: %s%s", parser->problem,
		       likely_cure(loader->document, line));
}

static int account(struct loader *loader, struct extent extent)
{
	loader->values += extent.values;
	loader->bytes += extent.bytes;
	if (loader->deepest < loader->depth + extent.height)
		loader->deepest = loader->depth + extent.height;
	if (loader->deepest > CW_DOCUMENT_MAX_DEPTH)
		return fail_at(loader, current_line(loader), "nested more than %d levels deep",
			       CW_DOCUMENT_MAX_DEPTH);
	if (loader->values > CW_DOCUMENT_MAX_VALUES)
		return fail_at(loader, current_line(loader),
			       "more than %d values once aliases are expanded; split the file",
			       CW_DOCUMENT_MAX_VALUES);
	if (loader->bytes > (json_int_t)CW_DOCUMENT_MAX_MIB << 20)
		return fail_at(loader, current_line(loader),
			       "more than %d MiB once aliases are expanded; split the file",
			       CW_DOCUMENT_MAX_MIB);
	return 0;
}

static int load_alias(struct loader *loader, json_t **value)
{
	const char *name = (const char *)loader->event.data.alias.anchor;
	struct extent extent;
	json_t *target;
	int r;

	if (json_unpack(json_object_get(loader->anchors, name), "[oIII]", &target, &extent.values,
			&extent.bytes, &extent.height))
		return fail_at(loader, current_line(loader),
			       "the alias *%s has no complete anchor &%s before it", name, name);
	r = account(loader, extent);
	if (r < 0)
		return r;
	*value = json_incref(target);
	return advance(loader);
}

static json_t *new_scalar(const yaml_event_t *event)
{
	static const char *const nulls[] = { "", "~", "null", "Null", "NULL" };
	const char *text = (const char *)event->data.scalar.value;

	for (size_t i = 0; event->data.scalar.plain_implicit && i < CW_ARRAY_SIZE(nulls); i++)
		if (strcmp(text, nulls[i]) == 0)
			return json_null();
	return json_stringn_nocheck(text, event->data.scalar.length);
}

static int load_item(struct loader *loader, json_t *list)
{
	json_auto_t *item = NULL;
	int r = load_value(loader, current_line(loader), &item);

	if (r < 0)
		return r;
	return json_array_append(list, item) < 0 ? -ENOMEM : 0;
}

static int load_member(struct loader *loader, json_t *map)
{
	size_t line = current_line(loader);
	json_auto_t *key = NULL, *value = NULL;
	const json_t *earlier;
	const char *name;
	int r;

	r = load_value(loader, line, &key);
	if (r < 0)
		return r;
	name = json_is_null(key) ? "null" : json_string_value(key);
	if (!name)
		return fail_at(loader, line, "a key must be a single value%s",
			       likely_cure(loader->document, line));
	r = load_value(loader, line, &value);
	if (r < 0)
		return r;

	/* Helm charts often repeat a label. That is harmless while the values agree. */
	earlier = json_object_get(map, name);
	if (earlier && !json_equal(earlier, value))
		return fail_at(loader, line, "the key '%s' is given twice; remove one%s", name,
			       loader->depth == 1 ? ", or put '---' between documents" : "");
	return json_object_set_nocheck(map, name, value) < 0 ? -ENOMEM : 0;
}

/*
 * A merge shares the values but copies the keys, and each enclosing merge copies them again, so the
 * keys count against the limits each time.
 */
static int merge(struct loader *loader, json_t *map, json_t *source)
{
	struct extent copied = { .values = json_object_size(source) };
	int r;

	for (void *at = json_object_iter(source); at; at = json_object_iter_next(source, at))
		copied.bytes += json_object_iter_key_len(at);
	r = account(loader, copied);
	if (r < 0)
		return r;
	return json_object_update_missing(map, source) < 0 ? -ENOMEM : 0;
}

/* The map's own keys win, then those of the earliest source. */
static int apply_merge_key(struct loader *loader, json_t *map, size_t line)
{
	json_auto_t *sources = json_incref(json_object_get(map, MERGE_KEY));
	size_t count = json_is_array(sources) ? json_array_size(sources) : 1;

	if (!sources)
		return 0;
	(void)json_object_del(map, MERGE_KEY);
	for (size_t i = 0; i < count; i++) {
		json_t *source = json_is_array(sources) ? json_array_get(sources, i) : sources;
		int r;

		if (!json_is_object(source))
			return fail_at(loader, line, "'<<' takes a map or a list of maps");
		r = merge(loader, map, source);
		if (r < 0)
			return r;
	}
	return 0;
}

static int load_children(struct loader *loader, json_t *parent, size_t line)
{
	int r = 0;

	loader->depth++;
	while (r == 0 && loader->event.type != YAML_SEQUENCE_END_EVENT &&
	       loader->event.type != YAML_MAPPING_END_EVENT)
		r = json_is_array(parent) ? load_item(loader, parent) : load_member(loader, parent);
	loader->depth--;
	if (r == 0)
		r = apply_merge_key(loader, parent, line);
	return r < 0 ? r : advance(loader);
}

/* Makes the value that the current event starts, and takes the event's anchor, if any. */
static json_t *start_value(yaml_event_t *event, yaml_char_t **anchor)
{
	switch (event->type) {
	case YAML_SEQUENCE_START_EVENT:
		*anchor = CW_TAKE_PTR(event->data.sequence_start.anchor);
		return json_array();
	case YAML_MAPPING_START_EVENT:
		*anchor = CW_TAKE_PTR(event->data.mapping_start.anchor);
		return json_object();
	default:
		*anchor = CW_TAKE_PTR(event->data.scalar.anchor);
		return new_scalar(event);
	}
}

/* `line` is where people would look for the value: at its key, if it has one. */
static int load_value(struct loader *loader, size_t line, json_t **value)
{
	json_int_t values_before = loader->values, bytes_before = loader->bytes;
	json_int_t deepest_before = loader->deepest;
	CW_AUTO_FREE yaml_char_t *anchor = NULL;
	json_auto_t *loaded = NULL;
	int r;

	if (loader->event.type == YAML_ALIAS_EVENT)
		return load_alias(loader, value);

	loader->deepest = loader->depth;
	loaded = start_value(&loader->event, &anchor);
	if (!loaded || cw_document_mark(loader->document, loaded, line) < 0)
		return -ENOMEM;
	r = account(loader, (struct extent){ 1, json_string_length(loaded), 1 });
	if (r == 0)
		r = advance(loader);
	if (r == 0 && (json_is_array(loaded) || json_is_object(loaded)))
		r = load_children(loader, loaded, line);
	if (r < 0)
		return r;

	if (anchor &&
	    json_object_set_new(loader->anchors, (const char *)anchor,
				json_pack("[OIII]", loaded, loader->values - values_before,
					  loader->bytes - bytes_before,
					  loader->deepest - loader->depth)) < 0)
		return -ENOMEM;
	if (loader->deepest < deepest_before)
		loader->deepest = deepest_before;
	*value = CW_TAKE_PTR(loaded);
	return 0;
}

static int load_root(struct loader *loader)
{
	json_auto_t *root = NULL;
	int r = advance(loader);

	if (r == 0)
		r = load_value(loader, current_line(loader), &root);
	if (r < 0 || json_is_null(root))
		return r;
	return json_array_append(loader->document->roots, root) < 0 ? -ENOMEM : 0;
}

int cw_document_load_yaml(struct cw_document *document, struct cw_syntax_error *error)
{
	json_auto_t *anchors = json_object();
	struct loader loader = { .document = document, .error = error, .anchors = anchors };
	int r = 0;

	if (!anchors || !yaml_parser_initialize(&loader.parser))
		return -ENOMEM;
	yaml_parser_set_input_string(&loader.parser, (const unsigned char *)document->text,
				     document->size);
	while (r == 0 && loader.event.type != YAML_STREAM_END_EVENT)
		r = loader.event.type == YAML_DOCUMENT_START_EVENT ? load_root(&loader)
								   : advance(&loader);
	yaml_event_delete(&loader.event);
	yaml_parser_delete(&loader.parser);
	return r;
}

/* Searches from the end, because an earlier mark with this address belongs to a freed value. */
size_t cw_document_yaml_line(const struct cw_document *document, const json_t *value)
{
	for (size_t i = document->mark_count; i-- > 0;)
		if (document->marks[i].value == value)
			return document->marks[i].position;
	return 1;
}

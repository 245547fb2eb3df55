#include "kube/kubelet_config_args.h"

#include <argz.h>
#include <string.h>

#include "base/text.h"

/* As argz_add(3) keeps it. */
struct command_line {
	char *words;
	size_t size;
};

static void command_line_clear(struct command_line *line)
{
	free(line->words);
}

/* Refuses a misspelt flag: kubelet would not start with it, so the node cannot be running it. */
static int check_name(struct cw_field place, const char *name, struct cw_error *error)
{
	for (int key = 0; key < CW_KUBELET_KEY_COUNT; key++) {
		const struct cw_kubelet_key_info *info = &cw_kubelet_keys[key];

		if (!cw_kubelet_flag_rest(name, info->flag) &&
		    (cw_is_near_miss(name, info->flag) || strcmp(name, info->key) == 0))
			return cw_field_fail(place, error, "unknown flag '%s'; did you mean '%s'?",
					     name, info->flag);
	}
	return 0;
}

static int add_flag(struct command_line *line, const char *name, struct cw_field value,
		    struct cw_error *error)
{
	CW_AUTO_FREE char *word = NULL;

	if (check_name(value, name, error) < 0 || cw_field_expect(value, JSON_STRING, error) < 0)
		return -EINVAL;
	if (asprintf(&word, "--%s=%s", name, cw_field_text(value) ?: "") < 0) {
		word = NULL;
		return cw_fail_oom(error);
	}
	return argz_add(&line->words, &line->size, word) ? cw_fail_oom(error) : 0;
}

static int add_map(struct command_line *line, struct cw_field map, struct cw_error *error)
{
	cw_field_foreach_key(name, map) {
		struct cw_field value = cw_field_member(map, name);
		int r = json_is_array(value.value) ? 0 : add_flag(line, name, value, error);

		for (size_t i = 0; r == 0 && i < json_array_size(value.value); i++)
			r = add_flag(line, name, cw_field_item(value, i), error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int add_item(struct command_line *line, struct cw_field item, struct cw_error *error)
{
	const char *name = cw_field_text(cw_field_member(item, "name"));

	if (name)
		return add_flag(line, name, cw_field_member(item, "value"), error);
	if (!json_is_string(item.value))
		return cw_field_fail(item, error, "this flag has no name; give it one");
	return argz_add_sep(&line->words, &line->size, json_string_value(item.value), ' ')
		       ? cw_fail_oom(error)
		       : 0;
}

static int add_all(struct command_line *line, struct cw_field args, struct cw_error *error)
{
	int r = 0;

	if (json_is_object(args.value))
		return add_map(line, args, error);
	if (!json_is_array(args.value))
		return cw_field_fail(args, error, "%s must be a map or a list", args.name);
	for (size_t i = 0; r == 0 && i < json_array_size(args.value); i++)
		r = add_item(line, cw_field_item(args, i), error);
	return r;
}

int cw_kubelet_args_read(struct cw_kubelet_config *config, struct cw_field args,
			 struct cw_error *error)
{
	CW_AUTO(command_line_clear) struct command_line line = { 0 };
	CW_AUTO_FREE char **argv = NULL;
	int r = add_all(&line, args, error);
	struct cw_error place;

	if (r < 0)
		return r;
	argv = calloc(argz_count(line.words, line.size) + 1, sizeof(*argv));
	if (!argv)
		return cw_fail_oom(error);
	argz_extract(line.words, line.size, argv);
	cw_field_describe(args, &place, "kubelet's ");
	return cw_kubelet_config_apply_argv(config, argv, place.message, error);
}

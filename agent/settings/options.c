#include "settings/options.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

#include "base/log.h"
#include "base/quantity.h"

#define MAX_OPTIONS 64
/* What getopt returns for the first option that has no letter. */
#define FIRST_KEY 256
#define HELP_COLUMN 32

struct parser {
	const struct cw_option *options[MAX_OPTIONS];
	struct option long_options[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + 3];
	int count;
};

static const struct cw_option help_option = { .name = "help", .letter = 'h', .help = "show this" };

static void add_option(struct parser *parser, const struct cw_option *option)
{
	char *end = strchr(parser->letters, '\0');

	assert(parser->count < MAX_OPTIONS);
	parser->options[parser->count] = option;
	parser->long_options[parser->count] = (struct option){
		.name = option->name,
		.has_arg = option->argument ? required_argument : optional_argument,
		.val = option->letter ? option->letter : FIRST_KEY + parser->count,
	};
	parser->count++;
	if (option->letter)
		sprintf(end, "%c%s", option->letter, option->argument ? ":" : "");
}

static const struct cw_option *find_option(const struct parser *parser, int key)
{
	for (int i = 0; i < parser->count; i++)
		if (parser->long_options[i].val == key)
			return parser->options[i];
	return NULL;
}

static void print_help(const struct cw_usage *usage, const struct parser *parser)
{
	printf("Usage: cpuwarden %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->summary);
	for (int i = 0; i < parser->count; i++) {
		const struct cw_option *option = parser->options[i];
		int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

		width += printf("--%s", option->name);
		if (option->argument)
			width += printf(" %s", option->argument);
		if (width >= HELP_COLUMN - 1) {
			putchar('\n');
			width = 0;
		}
		printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
	}
	printf("\nExamples:\n%s", usage->examples);
}

#define refuse(usage, ...)                                                                         \
	((usage)->error ? cw_error_format((usage)->error, __VA_ARGS__)                             \
			: cw_log_error(__VA_ARGS__),                                               \
	 -EINVAL)

int cw_options_parse(const struct cw_usage *usage, int argc, char **argv)
{
	struct parser parser = { 0 };
	int key;

	sprintf(parser.letters, "%s:", usage->takes_command ? "+" : "");
	for (const struct cw_option *const *table = usage->tables; *table; table++)
		for (const struct cw_option *option = *table; option->name; option++)
			add_option(&parser, option);
	add_option(&parser, &help_option);

	optind = 0;
	while ((key = getopt_long(argc, argv, parser.letters, parser.long_options, NULL)) != -1) {
		const struct cw_option *option = find_option(&parser, key);

		if (option == &help_option) {
			print_help(usage, &parser);
			return 0;
		}
		if (!option) {
			char letter[] = { '-', (char)optopt, '\0' };

			return refuse(usage, "%s %s; see 'cpuwarden %s --help'",
				      key == ':' ? "a value is missing after" : "unknown option",
				      key == '?' && optopt ? letter : argv[optind - 1], argv[0]);
		}
		if (option->limit && *option->count == option->limit)
			return refuse(usage, "--%s is given more than %zu times", option->name,
				      option->limit);
		option->value[option->count ? (*option->count)++ : 0] = optarg ? optarg : "true";
	}
	return optind;
}

int cw_options_parse_only(const struct cw_usage *usage, int argc, char **argv)
{
	int first = cw_options_parse(usage, argc, argv);

	if (first <= 0 || first == argc)
		return first;
	return refuse(usage, "unexpected argument '%s'; see 'cpuwarden %s --help'", argv[first],
		      argv[0]);
}

int cw_options_wants_json(const char *format, bool *json)
{
	*json = format && strcmp(format, "json") == 0;
	if (*json || !format || strcmp(format, "text") == 0)
		return 0;
	cw_log_error("unknown output format '%s'; use text or json", format);
	return -EINVAL;
}

int cw_options_parse_switch(const char *flag, const char *value, bool *result,
			    struct cw_error *error)
{
	if (value && cw_boolean_parse(value, result) < 0)
		return cw_fail(error, -EINVAL, "--%s cannot be '%s'; use true or false", flag,
			       value);
	return 0;
}

int cw_options_read_switch(const char *flag, const char *value, bool *result)
{
	struct cw_error error;
	int r = cw_options_parse_switch(flag, value, result, &error);

	if (r < 0)
		cw_log_error("%s", error.message);
	return r;
}

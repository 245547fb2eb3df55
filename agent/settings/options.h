/* Command lines, described by tables that also give --help its text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct cw_option {
	const char *name;
	const char *argument; /* its name in the help; NULL for a switch, which takes =BOOL only */
	const char *help;
	const char **value; /* gets the argument, or "true" for a bare switch */
	size_t *count;      /* if set, the option may repeat and `value` has room for argc items */
	size_t limit;       /* if set, `value` has room for only this many */
	char letter;
};

struct cw_usage {
	const char *synopsis;
	const char *summary;
	const char *examples;
	/* Ends with NULL; each table ends with an option that has no name. */
	const struct cw_option *const *tables;
	struct cw_error *error; /* if set, it gets the error message, which is then not logged */
	bool takes_command;     /* options stop at the first operand */
};

/*
 * Returns the index of the first operand, 0 after printing the help, or -EINVAL after logging
 * what is wrong.
 */
int cw_options_parse(const struct cw_usage *usage, int argc, char **argv);

/* The exit status for a result of cw_options_parse() that is not an index. */
#define CW_OPTIONS_EXIT(result) ((result) < 0 ? CW_EXIT_USAGE : CW_EXIT_OK)

/* As cw_options_parse(), for a command that takes no operand. */
int cw_options_parse_only(const struct cw_usage *usage, int argc, char **argv);

/* Reads the argument of -o, which may be NULL. Logs and returns -EINVAL if it is unknown. */
int cw_options_wants_json(const char *format, bool *json);

/* Reads a switch's value, and logs a bad one. If it was not given, `result` is unchanged. */
int cw_options_read_switch(const char *flag, const char *value, bool *result);
int cw_options_parse_switch(const char *flag, const char *value, bool *result,
			    struct cw_error *error);

#define CW_OPTION_OUTPUT(variable)                                                                 \
	{                                                                                          \
		.name = "output", .letter = 'o', .argument = "text|json", .help = "output format", \
		.value = (variable)                                                                \
	}

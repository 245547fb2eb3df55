#include "kernel/command_line.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Copies the next word without its quotes. Returns what follows it, or NULL after the last. */
static const char *take_word(const char *line, struct cw_argument *word)
{
	bool is_quoted = false;
	size_t length = 0;

	line += strspn(line, " \t\n");
	if (!*line)
		return NULL;
	for (; *line && (is_quoted || !isspace((unsigned char)*line)); line++)
		if (*line == '"')
			is_quoted = !is_quoted;
		else if (length < sizeof(word->value) - 1)
			word->value[length++] = *line;
	word->value[length] = '\0';
	return strcmp(word->value, "--") == 0 ? NULL : line;
}

/* The kernel treats dashes and underscores in a parameter's name as equal. */
static const char *value_of(const char *word, const char *name)
{
	for (; *name; word++, name++)
		if ((*word == '-' ? '_' : *word) != *name)
			return NULL;
	return *word == '=' ? word + 1 : *word ? NULL : word;
}

bool cw_command_line_find(const char *line, const char *name, struct cw_argument *argument)
{
	struct cw_argument word;
	bool is_found = false;

	*argument->value = '\0';
	while ((line = take_word(line, &word))) {
		const char *value = value_of(word.value, name);

		if (value)
			snprintf(argument->value, sizeof(argument->value), "%s", value);
		is_found |= value != NULL;
	}
	return is_found;
}

/* Returns -1 unless `prefix` and then a number come next. */
static long take_number(const char **text, const char *prefix, int last_cpu)
{
	const char *start = *text + strlen(prefix);

	if (strncmp(*text, prefix, strlen(prefix)) != 0 ||
	    (*start != 'N' && !isdigit((unsigned char)*start)))
		return -1;
	*text = start + 1;
	return *start == 'N' ? last_cpu : strtol(start, (char **)text, 10);
}

/* FIRST-LAST:USED/GROUP takes the first USED CPUs of each GROUP. */
static bool take_range(const char **text, int last_cpu, struct cw_cpuset *cpus)
{
	long first = 0, last = last_cpu, used = 1, group = 1;

	if (strncasecmp(*text, "all", 3) == 0) {
		*text += 3;
	} else {
		first = take_number(text, "", last_cpu);
		last = **text == '-' ? take_number(text, "-", last_cpu) : first;
	}
	if (**text == ':') {
		used = take_number(text, ":", last_cpu);
		group = take_number(text, "/", last_cpu);
	}
	if (first < 0 || last < first || last > last_cpu || used < 0 || group < 1 || used > group)
		return false;
	for (long cpu = first; cpu <= last && cpu < CW_MAX_CPUS; cpu++)
		if ((cpu - first) % group < used)
			cw_cpuset_add(cpus, (int)cpu);
	return !**text || **text == ',';
}

struct cw_cpuset cw_command_line_cpus(const char *list, int last_cpu)
{
	struct cw_cpuset cpus = { 0 };

	while (*(list += strspn(list, ",")))
		if (!take_range(&list, last_cpu, &cpus))
			return (struct cw_cpuset){ 0 };
	return cpus;
}

#include "model/command.h"

#include <string.h>

#include "base/cpumask.h"

#define MAX_WORDS 256
#define TEXT_SIZE 8192
#define NAME_CHARACTERS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"

static const struct client {
	const char *program;
	const char *target;
} clients[] = {
	{ "docker", "docker/NAME" },  { "docker-compose", "docker/NAME" },
	{ "podman", "podman/NAME" },  { "podman-compose", "podman/NAME" },
	{ "nerdctl", "cgroup/PATH" }, { "ctr", "cgroup/PATH" },
};

static const struct client *find_client(const char *program)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(clients); i++)
		if (strcmp(basename(program), clients[i].program) == 0)
			return &clients[i];
	return NULL;
}

const char *cw_client_target(const char *program)
{
	const struct client *client = find_client(program);

	return client ? client->target : NULL;
}

/* The value of an option in any of getopt's four spellings, or NULL. It moves past the value. */
static const char *take_value(const char *const **word, const char *name, const char *letter)
{
	const char *rest = cw_text_after(**word, name);

	if (rest && *rest)
		return *rest == '=' ? rest + 1 : NULL;
	if (!rest && letter)
		rest = cw_text_after(**word, letter);
	if (rest && !*rest && (*word)[1])
		return *++*word;
	return rest;
}

/* A list that we cannot read, such as one with a variable in it, leaves its set empty. */
static void read_taskset(const char *const *word, struct cw_command *command)
{
	bool is_list = false;

	for (; *word && **word == '-'; word++) {
		const char *letters = (*word)[1] == '-' ? "" : *word;

		if (strchr(letters, 'p') || strcmp(*word, "--pid") == 0)
			return;
		is_list |= strchr(letters, 'c') || strcmp(*word, "--cpu-list") == 0;
	}
	if (*word && is_list)
		(void)cw_cpuset_parse(*word, &command->cpus);
	else if (*word)
		(void)cw_cpumask_parse(cw_text_after(*word, "0x") ?: *word, &command->cpus);
	command->launcher = "taskset";
}

static void read_numactl(const char *const *word, struct cw_command *command)
{
	struct cw_cpuset ignored;
	const struct {
		const char *name, *letter;
		struct cw_cpuset *set;
	} options[] = {
		{ "--physcpubind", "-C", &command->cpus },
		{ "--cpunodebind", "-N", &command->cpu_nodes },
		{ "--cpubind", "-c", &command->cpu_nodes },
		{ "--membind", "-m", &command->memory_nodes },
		{ "--preferred-many", "-P", &command->memory_nodes },
		{ "--preferred", "-p", &command->memory_nodes },
		{ "--interleave", "-i", &ignored },
	};

	for (; *word && **word == '-'; word++) {
		const char *value = NULL;

		for (size_t i = 0; !value && i < CW_ARRAY_SIZE(options); i++)
			if ((value = take_value(&word, options[i].name, options[i].letter)))
				(void)cw_cpuset_parse(value, options[i].set);
	}
	command->needs_all_cpus = !cw_cpuset_is_empty(&command->cpus);
	command->launcher = "numactl";
}

static void read_client(const char *const *word, const struct client *client,
			struct cw_command *command)
{
	const char *verb = NULL, *name = NULL, *value;

	for (; *word; word++) {
		if ((value = take_value(&word, "--cgroups", NULL)) &&
		    cw_text_has_word("split disabled", value))
			command->keeps_container = true;
		else if (!verb && cw_text_has_word("run start attach up exec play", *word))
			verb = *word;
		else if (verb && strcmp(verb, "start") == 0 && **word != '-')
			name = name ?: *word;
		else if (!name)
			name = take_value(&word, "--name", NULL);
	}
	if (!verb || command->keeps_container)
		return;
	command->client = client->program;
	if (name && cw_text_after(strchr(client->target, '/'), "/NAME"))
		snprintf(command->target, sizeof(command->target), "%.*s/%.200s",
			 (int)strcspn(client->target, "/"), client->target, name);
	else
		(void)cw_text_copy(command->target, sizeof(command->target), client->target);
}

struct cw_command cw_command_read(char *const *argv)
{
	struct cw_command command = { .does_nothing =
					      *argv && strcmp(basename(*argv), "true") == 0 };
	const char *words[MAX_WORDS + 1] = { NULL };
	char text[TEXT_SIZE] = "", *rest;
	size_t count = 0;

	for (size_t used = 0; *argv && used < sizeof(text); argv++)
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%s ", *argv);
	for (char *next = text; count < MAX_WORDS; next = NULL)
		if (!(words[count++] = strtok_r(next, " \t\n;'\"", &rest)))
			break;

	/* The words after a client, or after `cpuwarden run`, take effect in another cgroup. */
	for (const char *const *word = words; *word && !command.client; word++) {
		const struct client *client = find_client(*word);

		if (strcmp(basename(*word), "cpuwarden") == 0)
			break;
		if (!command.launcher && strcmp(basename(*word), "taskset") == 0)
			read_taskset(word + 1, &command);
		else if (strcmp(basename(*word), "numactl") == 0)
			read_numactl(word + 1, &command);
		else if (client)
			read_client(word + 1, client, &command);
	}
	return command;
}

/* Returns the value of the variable's last assignment. The value ends at the end of its line. */
static const char *find_variable(const char *variables, const char *name, size_t length)
{
	const char *value = "";

	for (const char *line = variables; line; line = strchr(line, '\n')) {
		line += strspn(line, " \t\n");
		if (strncmp(line, name, length) == 0 && line[length] == '=')
			value = line + length + 1;
	}
	return value;
}

struct cw_command cw_command_expand(const char *line, const char *variables)
{
	char text[TEXT_SIZE] = "";

	for (size_t used = 0; *line && used < sizeof(text);) {
		const char *part = line;
		size_t length = 1 + strcspn(line + 1, "$");

		if (*line == '$') {
			const char *name = line + 1 + (line[1] == '{');
			size_t name_length = strspn(name, NAME_CHARACTERS);

			part = find_variable(variables, name, name_length);
			length = strcspn(part, "\r\n");
			line = name + name_length + (name[name_length] == '}');
		} else {
			line += length;
		}
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%.*s", (int)length,
					 part);
	}
	return cw_command_read((char *[]){ text, NULL });
}

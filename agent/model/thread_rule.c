#include "model/thread_rule.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "cpuwarden/abi.h"

#define SEPARATORS ";\n"
#define BLANKS " \t\r"
#define PRIORITY_PREFIX "fifo:"

static const char *const words[CW_WHERE_LIST] = { "any", "own", "rest", "mixed" };

static char *trim(char *text)
{
	char *end = strchr(text, '\0');

	while (end > text && strchr(BLANKS, end[-1]))
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

static int parse_pattern(const char *pattern, struct cw_thread_rule *rule, struct cw_error *error)
{
	int length = 0;

	for (const char *c = pattern; *c; c++)
		length += *c != '*';
	if (!*pattern)
		return cw_fail(error, -EINVAL, "it has no pattern; * fits every thread");
	if (length >= CW_ABI_COMMAND_SIZE && !strpbrk(pattern, "[\\"))
		return cw_fail(error, -EINVAL,
			       "its pattern can never fit, because the kernel keeps only the first "
			       "%d bytes of a name",
			       CW_ABI_COMMAND_SIZE - 1);
	if (!cw_text_copy(rule->pattern, sizeof(rule->pattern), pattern))
		return cw_fail(error, -EINVAL, "a pattern has %zu bytes at most",
			       sizeof(rule->pattern) - 1);
	if (strcmp(CW_PRINTABLE(pattern), pattern) != 0)
		return cw_fail(error, -EINVAL,
			       "its pattern is not printable; use ? for such a byte");
	return 0;
}

/* Cuts ",fifo:N" off the end. */
static int parse_priority(char *place, struct cw_thread_rule *rule, struct cw_error *error)
{
	char *comma = strrchr(place, ','), *end;
	const char *number;
	long priority;

	if (!comma || !isalpha((unsigned char)*trim(comma + 1)))
		return 0;
	number = cw_text_after(trim(comma + 1), PRIORITY_PREFIX) ?: "";
	priority = strtol(number, &end, 10);
	if (*end || priority < 1 || priority > CW_MAX_THREAD_PRIORITY)
		return cw_fail(error, -EINVAL,
			       "only " PRIORITY_PREFIX "N may follow its place, with N from 1 to "
			       "%d; a semicolon separates two rules",
			       CW_MAX_THREAD_PRIORITY);
	rule->priority = (int)priority;
	*comma = '\0';
	return 0;
}

static int parse_place(char *place, struct cw_thread_rule *rule, struct cw_error *error)
{
	if (parse_priority(place, rule, error) < 0)
		return -EINVAL;
	place = trim(place);
	while (rule->where < CW_WHERE_LIST && strcmp(place, words[rule->where]) != 0)
		rule->where++;
	if (rule->where == CW_WHERE_LIST &&
	    (cw_cpuset_parse(place, &rule->cpus) < 0 || cw_cpuset_is_empty(&rule->cpus)))
		return cw_fail(error, -EINVAL,
			       "its place must be own, rest, mixed, any or a list of CPUs");
	if (rule->priority && (rule->where == CW_WHERE_MIXED || rule->where == CW_WHERE_ANY))
		return cw_fail(error, -EINVAL,
			       "a thread can have a priority only on the workload's own CPUs");
	return 0;
}

static int parse_rule(char *text, struct cw_thread_rule *rule, struct cw_error *error)
{
	char *sign = strchr(text, '=');

	*rule = (struct cw_thread_rule){ 0 };
	if (!sign)
		return cw_fail(error, -EINVAL, "a rule is PATTERN=WHERE, such as 'rx-*=own'");
	if (strchr(sign + 1, '='))
		return cw_fail(error, -EINVAL,
			       "it has more than one '='; a semicolon separates two rules");
	*sign = '\0';
	return parse_pattern(trim(text), rule, error) ?: parse_place(sign + 1, rule, error);
}

/* Adds the rules in `text` to `rules`, up to `limit` in all. */
static int parse(const char *text, struct cw_thread_rules *rules, size_t limit,
		 struct cw_error *error)
{
	for (size_t length; *(text += strspn(text, SEPARATORS BLANKS)); text += length) {
		char rule[CW_THREAD_RULES_SIZE], typed[CW_THREAD_RULES_SIZE];

		length = strcspn(text, SEPARATORS);
		if (rules->count >= limit)
			return cw_fail(error, -EINVAL, "has more than %zu rules", limit);
		if (length >= sizeof(rule))
			return cw_fail(error, -EINVAL, "has a rule of more than %zu bytes",
				       sizeof(rule) - 1);
		snprintf(typed, sizeof(typed), "%.*s", (int)length, text);
		(void)cw_text_copy(rule, sizeof(rule), trim(typed));
		if (parse_rule(rule, &rules->each[rules->count], error) < 0)
			return cw_fail(error, -EINVAL, "cannot be '%.60s': %s", CW_PRINTABLE(typed),
				       error->message);
		if (rules->count && strcmp(rules->each[rules->count - 1].pattern, "*") == 0)
			return cw_fail(
				error, -EINVAL,
				"cannot be '%.60s': no thread is left for it after the rule for *, "
				"which must come last",
				CW_PRINTABLE(typed));
		rules->count++;
	}
	return 0;
}

static void format(const struct cw_thread_rules *rules, struct cw_error *text)
{
	cw_thread_rules_foreach(rule, rules) {
		cw_error_format(text, "%s%s%s=%s", text->message, *text->message ? "; " : "",
				rule->pattern,
				rule->where == CW_WHERE_LIST ? CW_CPULIST(&rule->cpus)
							     : words[rule->where]);
		if (rule->priority)
			cw_error_format(text, "%s," PRIORITY_PREFIX "%d", text->message,
					rule->priority);
	}
}

int cw_thread_rules_append(char text[CW_THREAD_RULES_SIZE], const char *more,
			   struct cw_error *error)
{
	struct cw_thread_rules rules;
	struct cw_error all = { "" };
	size_t count;

	cw_thread_rules_parse(text, &rules);
	count = rules.count;
	if (parse(more, &rules, CW_MAX_THREAD_RULES, error) < 0)
		return -EINVAL;
	if (rules.count == count)
		return cw_fail(error, -EINVAL,
			       "is empty; a rule is PATTERN=WHERE, such as 'rx-*=own'");
	format(&rules, &all);
	if (strlen(all.message) > CW_MAX_THREAD_RULES_LENGTH)
		return cw_fail(error, -EINVAL, "has more than %d bytes of rules",
			       CW_MAX_THREAD_RULES_LENGTH);
	(void)cw_text_copy(text, CW_THREAD_RULES_SIZE, all.message);
	return 0;
}

void cw_thread_rules_parse(const char *text, struct cw_thread_rules *rules)
{
	rules->count = 0;
	(void)parse(text, rules, CW_ARRAY_SIZE(rules->each), &(struct cw_error){ "" });
}

bool cw_thread_rule_matches(const struct cw_thread_rule *rule, const char *name)
{
	return fnmatch(rule->pattern, name, 0) == 0;
}

const struct cw_thread_rule *cw_thread_rule_for(const struct cw_thread_rules *rules,
						const char *name)
{
	cw_thread_rules_foreach(rule, rules)
		if (cw_thread_rule_matches(rule, name))
			return rule->where == CW_WHERE_ANY ? NULL : rule;
	return NULL;
}

bool cw_thread_rules_use(const struct cw_thread_rules *rules, enum cw_where where)
{
	cw_thread_rules_foreach(rule, rules)
		if (rule->where == where)
			return true;
	return false;
}

int cw_thread_rules_top_priority(const struct cw_thread_rules *rules)
{
	int top = 0;

	cw_thread_rules_foreach(rule, rules)
		top = MAX(top, rule->priority);
	return top;
}

int cw_thread_rules_capacity(const struct cw_thread_rules *rules, const struct cw_cpuset *own)
{
	struct cw_cpuset unlisted = cw_thread_rules_unlisted(rules, own);

	return MAX(cw_cpuset_count(&unlisted) - cw_thread_rules_use(rules, CW_WHERE_REST), 0);
}

struct cw_cpuset cw_thread_rules_unlisted(const struct cw_thread_rules *rules,
					  const struct cw_cpuset *own)
{
	struct cw_cpuset unlisted = *own;

	cw_thread_rules_foreach(rule, rules)
		unlisted = cw_cpuset_minus(&unlisted, &rule->cpus);
	return unlisted;
}

int cw_vcpu_of_thread(const char *name)
{
	const char *number = cw_text_after(name, "CPU ") ?: "";
	size_t digits = strspn(number, "0123456789");

	return digits > 0 && digits < 5 && number[digits] == '/' ? (int)strtol(number, NULL, 10)
								 : -1;
}

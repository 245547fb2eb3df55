#include "base/selector.h"

#include <ctype.h>
#include <string.h>

#define MAX_NAME 63
#define MAX_PREFIX 253
#define SPACE " \t\r\n"
#define PUNCTUATION "=!(),<>"
#define NAME_RULE "must be 1 to 63 letters and digits, with \"-\", \"_\" or \".\" only between them"

/* Every form tests that a label has one of `values`, or just exists, and may be negated. */
struct requirement {
	char *key;
	char **values;
	size_t value_count;
	bool negated;
};

struct cw_selector {
	struct requirement *requirements;
	size_t count;
};

struct parser {
	const char *next;
	struct cw_error *error;
};

static void skip_space(struct parser *parser)
{
	parser->next += strspn(parser->next, SPACE);
}

static void advance(struct parser *parser, size_t length)
{
	parser->next += length;
	skip_space(parser);
}

static size_t word_length(const struct parser *parser)
{
	return strcspn(parser->next, SPACE PUNCTUATION);
}

static bool accept_sign(struct parser *parser, const char *sign)
{
	if (strncmp(parser->next, sign, strlen(sign)) != 0)
		return false;
	advance(parser, strlen(sign));
	return true;
}

static bool accept_word(struct parser *parser, const char *word)
{
	return word_length(parser) == strlen(word) && accept_sign(parser, word);
}

static char *take_word(struct parser *parser)
{
	size_t length = word_length(parser);
	char *word = strndup(parser->next, length);

	advance(parser, length);
	return word;
}

static int fail_expecting(const struct parser *parser, const char *expected)
{
	if (!*parser->next)
		return cw_fail(parser->error, -EINVAL, "expected %s at the end", expected);
	return cw_fail(parser->error, -EINVAL, "expected %s at \"%s\"", expected, parser->next);
}

static bool is_name(const char *text)
{
	size_t length = strlen(text);

	for (size_t i = 0; i < length; i++) {
		bool inner = i > 0 && i < length - 1;

		if (!isalnum((unsigned char)text[i]) && !(inner && strchr("-_.", text[i])))
			return false;
	}
	return length > 0 && length <= MAX_NAME;
}

static bool is_domain(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		bool inner = i > 0 && i < length - 1 && text[i - 1] != '.' && text[i + 1] != '.';
		unsigned char letter = text[i];

		if (!islower(letter) && !isdigit(letter) && !(inner && strchr("-.", letter)))
			return false;
	}
	return length > 0 && length <= MAX_PREFIX;
}

static int parse_key(struct parser *parser, struct requirement *requirement)
{
	const char *key, *slash;

	if (word_length(parser) == 0)
		return fail_expecting(parser, "a label key");
	key = requirement->key = take_word(parser);
	if (!key)
		return cw_fail_oom(parser->error);

	slash = strchr(key, '/');
	if (slash && !is_domain(key, slash - key))
		return cw_fail(parser->error, -EINVAL,
			       "the prefix of the key \"%s\" is not a lower-case domain name", key);
	if (!is_name(slash ? slash + 1 : key))
		return cw_fail(parser->error, -EINVAL, "the key \"%s\" " NAME_RULE, key);
	return 0;
}

/* The empty value is a valid one. */
static int parse_value(struct parser *parser, struct requirement *requirement)
{
	CW_AUTO_FREE char *value = take_word(parser);
	char **values;

	if (!value)
		return cw_fail_oom(parser->error);
	if (*value && !is_name(value))
		return cw_fail(parser->error, -EINVAL, "the value \"%s\" " NAME_RULE, value);
	values = reallocarray(requirement->values, requirement->value_count + 1, sizeof(*values));
	if (!values)
		return cw_fail_oom(parser->error);
	requirement->values = values;
	values[requirement->value_count++] = CW_TAKE_PTR(value);
	return 0;
}

static int parse_set(struct parser *parser, struct requirement *requirement)
{
	if (!accept_sign(parser, "("))
		return fail_expecting(parser, "\"(\"");
	do {
		int r = parse_value(parser, requirement);

		if (r < 0)
			return r;
	} while (accept_sign(parser, ","));
	return accept_sign(parser, ")") ? 0 : fail_expecting(parser, "\",\" or \")\"");
}

static int parse_requirement(struct parser *parser, struct requirement *requirement)
{
	int r;

	requirement->negated = accept_sign(parser, "!");
	r = parse_key(parser, requirement);
	if (r < 0 || requirement->negated || !*parser->next || *parser->next == ',')
		return r;

	requirement->negated = accept_sign(parser, "!=");
	if (requirement->negated || accept_sign(parser, "==") || accept_sign(parser, "="))
		return parse_value(parser, requirement);
	requirement->negated = accept_word(parser, "notin");
	if (requirement->negated || accept_word(parser, "in"))
		return parse_set(parser, requirement);
	return fail_expecting(parser, "=, !=, in or notin");
}

static int parse_requirements(struct parser *parser, struct cw_selector *selector)
{
	do {
		struct requirement *all =
			reallocarray(selector->requirements, selector->count + 1, sizeof(*all));
		int r;

		if (!all)
			return cw_fail_oom(parser->error);
		selector->requirements = all;
		all[selector->count] = (struct requirement){ 0 };
		r = parse_requirement(parser, &all[selector->count++]);
		if (r < 0)
			return r;
	} while (accept_sign(parser, ","));
	return *parser->next ? fail_expecting(parser, "\",\"") : 0;
}

int cw_selector_parse(const char *text, struct cw_selector **parsed, struct cw_error *error)
{
	CW_AUTO(cw_selector_free) struct cw_selector *selector = calloc(1, sizeof(*selector));
	struct parser parser = { text, error };
	int r;

	if (!selector)
		return cw_fail_oom(error);
	skip_space(&parser);
	r = *parser.next ? parse_requirements(&parser, selector) : 0;
	if (r < 0)
		return r;
	*parsed = CW_TAKE_PTR(selector);
	return 0;
}

void cw_selector_free(struct cw_selector **selector)
{
	if (!*selector)
		return;
	for (size_t i = 0; i < (*selector)->count; i++) {
		struct requirement *requirement = &(*selector)->requirements[i];

		while (requirement->value_count > 0)
			free(requirement->values[--requirement->value_count]);
		free(requirement->values);
		free(requirement->key);
	}
	free((*selector)->requirements);
	cw_free(selector);
}

static bool names_value(const struct requirement *requirement, const char *value)
{
	for (size_t i = 0; i < requirement->value_count; i++)
		if (strcmp(requirement->values[i], value) == 0)
			return true;
	return requirement->value_count == 0;
}

bool cw_selector_matches(const struct cw_selector *selector, cw_label_lookup *lookup,
			 const void *object)
{
	for (size_t i = 0; selector && i < selector->count; i++) {
		const struct requirement *requirement = &selector->requirements[i];
		const char *value = lookup(object, requirement->key);

		if ((value && names_value(requirement, value)) == requirement->negated)
			return false;
	}
	return true;
}

/* From a file's bytes to a document: its encoding, then its syntax. */
#include "base/document_syntax.h"

#include <fcntl.h>
#include <iconv.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static int decode_utf16(struct cw_document *document, const char *bytes, size_t size,
			struct cw_error *error)
{
	size_t room = size / 2 * 3, converted;
	char *end = document->text = calloc(1, room + 1);
	iconv_t converter;

	if (!end)
		return cw_fail_oom(error);
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return cw_fail(error, cw_errno(),
			       "%s: cannot convert UTF-16 here; save it as UTF-8", document->name);
	converted = iconv(converter, (char **)&bytes, &size, &end, &room);
	(void)iconv_close(converter);
	document->size = (size_t)(end - document->text);
	if (converted == (size_t)-1)
		return cw_fail(error, -EINVAL, "%s:%zu: broken UTF-16; save the file as UTF-8",
			       document->name, cw_document_line_at(document, document->size));
	return 0;
}

/* Files that were joined with cat may each begin with a byte order mark. */
static void drop_byte_order_marks(struct cw_document *document)
{
	char *text = document->text;
	size_t kept = 0;

	for (size_t i = 0; i < document->size;) {
		if ((kept == 0 || text[kept - 1] == '\n') && cw_text_after(text + i, CW_UTF8_BOM))
			i += strlen(CW_UTF8_BOM);
		else
			text[kept++] = text[i++];
	}
	text[kept] = '\0';
	document->size = kept;
}

static int decode(struct cw_document *document, const char *bytes, size_t size,
		  struct cw_error *error)
{
	if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
		return decode_utf16(document, bytes, size, error);
	document->size = size;
	document->text = calloc(1, size + 1);
	if (!document->text)
		return cw_fail_oom(error);
	memcpy(document->text, bytes, size);
	return 0;
}

/*
 * Text that starts like JSON may be YAML in flow style. If both parsers fail, the error of the one
 * that got further is reported.
 */
static int load(struct cw_document *document, struct cw_error *error)
{
	char first = document->text[strspn(document->text, " \t\r\n")];
	struct cw_syntax_error json = { 0 }, yaml = { 0 };
	const struct cw_syntax_error *best;
	int r = -EINVAL;

	if (strlen(document->text) != document->size)
		return cw_fail(error, -EINVAL,
			       "%s:%zu: a NUL byte, so this is not UTF-8 text; save it as UTF-8",
			       document->name,
			       cw_document_line_at(document, strlen(document->text)));

	if (first == '{' || first == '[')
		r = cw_document_load_json(document, &json);
	document->is_json = r == 0;
	if (r == -EINVAL) {
		json_array_clear(document->roots);
		document->mark_count = 0;
		r = cw_document_load_yaml(document, &yaml);
	}
	if (r == -E2BIG)
		return cw_fail(error, r, "%s: more than %d values; split the file", document->name,
			       CW_DOCUMENT_MAX_VALUES);
	if (r != -EINVAL)
		return r < 0 ? cw_fail_oom(error) : 0;
	best = json.line >= yaml.line ? &json : &yaml;
	return cw_fail(error, r, "%s:%zu: %s", document->name, best->line, best->cause.message);
}

int cw_document_parse(const char *name, const char *bytes, size_t size,
		      struct cw_document **document, struct cw_error *error)
{
	CW_AUTO(cw_document_free) struct cw_document *parsed = calloc(1, sizeof(*parsed));
	int r;

	if (!parsed)
		return cw_fail_oom(error);
	parsed->name = strdup(name);
	parsed->roots = json_array();
	if (!parsed->name || !parsed->roots)
		return cw_fail_oom(error);
	r = decode(parsed, bytes, size, error);
	if (r < 0)
		return r;
	drop_byte_order_marks(parsed);
	r = load(parsed, error);
	if (r < 0)
		return r;
	*document = CW_TAKE_PTR(parsed);
	return 0;
}

static int read_with(cw_file_reader *reader, const char *path, struct cw_document **document,
		     struct cw_error *error)
{
	const size_t limit = (size_t)CW_DOCUMENT_MAX_MIB << 20;
	CW_AUTO_FREE char *bytes = NULL;
	size_t size;
	int r = reader(AT_FDCWD, path, limit, &bytes, &size);

	if (r == -EFBIG)
		return cw_fail(error, r, "%s: larger than %d MiB; split it", path,
			       CW_DOCUMENT_MAX_MIB);
	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	return cw_document_parse(path, bytes, size, document, error);
}

int cw_document_read(const char *path, struct cw_document **document, struct cw_error *error)
{
	return read_with(cw_file_read, path, document, error);
}

static int read_stdin(CW_UNUSED int dir_fd, CW_UNUSED const char *path, size_t limit,
		      char **content, size_t *size)
{
	return cw_file_read_fd(STDIN_FILENO, limit, content, size);
}

int cw_document_read_argument(const char *path, struct cw_document **document,
			      struct cw_error *error)
{
	if (strcmp(path, "-") == 0)
		return read_with(read_stdin, "<stdin>", document, error);
	return read_with(cw_file_read_argument, path, document, error);
}

void cw_document_free(struct cw_document **document)
{
	if (!*document)
		return;
	json_decref((*document)->roots);
	free((*document)->marks);
	free((*document)->text);
	free((*document)->name);
	cw_free(document);
}

struct cw_field cw_document_roots(const struct cw_document *document)
{
	return (struct cw_field){ document, "the file", document->roots, document->roots };
}

/* Where in its text each of a document's values came from. */
#include "base/document_syntax.h"

int cw_document_mark(struct cw_document *document, const json_t *value, size_t position)
{
	if (document->mark_count == document->mark_room) {
		size_t room = document->mark_room * 2 + 64;
		void *marks = reallocarray(document->marks, room, sizeof(*document->marks));

		if (!marks)
			return -ENOMEM;
		document->marks = marks;
		document->mark_room = room;
	}
	document->marks[document->mark_count++] = (struct cw_document_mark){ value, position };
	return 0;
}

size_t cw_document_line_at(const struct cw_document *document, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset && i < document->size; i++)
		line += document->text[i] == '\n';
	return line;
}

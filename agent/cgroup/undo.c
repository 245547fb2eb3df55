#include "cgroup/undo.h"

#include <string.h>
#include <sys/xattr.h>

#include "base/error.h"

#define ATTRIBUTE "trusted.cpuwarden.original"

static int write_note(int fd, const char *text, size_t length, bool replace)
{
	if (fsetxattr(fd, ATTRIBUTE, text, length, replace ? 0 : XATTR_CREATE) < 0)
		return errno == EEXIST ? 0 : cw_errno();
	return 0;
}

int cw_undo_remember(int fd, bool replace)
{
	struct cw_cpulist content;
	ssize_t length = pread(fd, content.text, sizeof(content.text) - 1, 0);

	return length < 0 ? cw_errno() : write_note(fd, content.text, (size_t)length, replace);
}

int cw_undo_remember_as(int fd, const char *text)
{
	return write_note(fd, text, strlen(text) + 1, false);
}

int cw_undo_recall(int fd, struct cw_cpulist *note)
{
	ssize_t length = fgetxattr(fd, ATTRIBUTE, note->text, sizeof(note->text) - 1);

	if (length < 0)
		return cw_errno();
	note->text[length] = '\0';
	note->text[strcspn(note->text, "\n")] = '\0';
	return 0;
}

int cw_undo_restore(int fd)
{
	struct cw_cpulist note;
	int r = cw_undo_recall(fd, &note);

	if (r < 0)
		return r == -ENODATA ? 0 : r;
	/* A write of nothing does nothing. */
	if (pwrite(fd, note.text[0] ? note.text : "\n", strlen(note.text) ?: 1, 0) < 0)
		return cw_errno();
	cw_undo_forget(fd);
	return 1;
}

void cw_undo_forget(int fd)
{
	(void)fremovexattr(fd, ATTRIBUTE);
}

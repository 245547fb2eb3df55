#include "cgroup/undo.h"

#include <string.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "cgroup/attribute.h"

#define DEFAULT_PERIOD_US 100000

static int write_note(int fd, const char *text, size_t length, bool replace)
{
	if (fsetxattr(fd, CW_ATTRIBUTE_ORIGINAL, text, length, replace ? 0 : XATTR_CREATE) < 0)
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

int cw_undo_replace(int fd, const char *text)
{
	return write_note(fd, text, strlen(text) + 1, true);
}

int cw_undo_recall(int fd, struct cw_cpulist *note)
{
	int r = cw_attribute_read(fd, CW_ATTRIBUTE_ORIGINAL, note->text, sizeof(note->text));

	if (r == 0)
		note->text[strcspn(note->text, "\n")] = '\0';
	return r;
}

int cw_undo_recall_quota(int fd, struct cw_quota *quota)
{
	struct cw_cpulist note;
	int r = cw_undo_recall(fd, &note);
	char *rest;

	if (r < 0)
		return r;
	quota->microseconds = strtoll(note.text, &rest, 10);
	quota->period = strtoll(rest, NULL, 10) ?: DEFAULT_PERIOD_US;
	return 0;
}

void cw_undo_forget(int fd)
{
	cw_attribute_remove(fd, CW_ATTRIBUTE_ORIGINAL);
}

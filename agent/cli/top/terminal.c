#include "cli/top/terminal.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/text.h"

/* The alternate screen, with no cursor and no wrapping; and the reverse. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

bool cw_terminal_has_screen(void)
{
	const char *name = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(name && strcmp(name, "dumb") == 0);
}

void cw_terminal_size(int *width, int *height)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row) {
		*width = size.ws_col;
		*height = size.ws_row;
	}
}

static int write_all(const char *text)
{
	for (size_t left = strlen(text); left;) {
		ssize_t written = write(STDOUT_FILENO, text, left);

		if (written < 0)
			return cw_errno();
		text += written;
		left -= written;
	}
	return 0;
}

static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDOUT_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

bool cw_terminal_take(struct cw_terminal *terminal)
{
	struct termios modes;

	if (terminal->taken || is_in_background() || tcgetattr(STDOUT_FILENO, &modes) < 0)
		return terminal->taken;
	terminal->found = modes;
	terminal->taken = true;
	/* ISIG stays, so Ctrl-C and Ctrl-Z remain signals. */
	modes.c_lflag &= ~(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	(void)tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
	(void)write_all(ENTER);
	return true;
}

void cw_terminal_release(struct cw_terminal *terminal)
{
	if (!CW_TAKE(terminal->taken, false))
		return;
	(void)write_all(LEAVE);
	/* After a SIGSTOP, the modes may be the shell's by now. */
	if (!is_in_background())
		(void)tcsetattr(STDOUT_FILENO, TCSANOW, &terminal->found);
}

int cw_terminal_show(const char *lines)
{
	CW_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return -ENOMEM;
	/* Erase before writing: after a full line, erasing would take the last character too. */
	for (int row = 1; *lines; row++) {
		int length = (int)strcspn(lines, "\n");
		const char *next = lines + length + (lines[length] == '\n');

		fprintf(out, "\033[%d;1H\033[%c%.*s", row, *next ? 'K' : 'J', length, lines);
		lines = next;
	}
	return fclose(out) == 0 ? write_all(text) : -ENOMEM;
}

int cw_terminal_next_key(const char **typed)
{
	static const struct {
		const char *ending;
		enum cw_terminal_key key;
	} keys[] = {
		{ "A", CW_TERMINAL_UP },       { "B", CW_TERMINAL_DOWN },
		{ "5~", CW_TERMINAL_PAGE_UP }, { "6~", CW_TERMINAL_PAGE_DOWN },
		{ "H", CW_TERMINAL_HOME },     { "1~", CW_TERMINAL_HOME },
		{ "F", CW_TERMINAL_END },      { "4~", CW_TERMINAL_END },
	};
	const char *ending = cw_text_after(*typed, "\033[") ?: cw_text_after(*typed, "\033O");

	if (!ending)
		return (unsigned char)*(*typed)++;
	*typed = ending + strspn(ending, "0123456789;");
	*typed += **typed != '\0';
	for (size_t i = 0; i < CW_ARRAY_SIZE(keys); i++)
		if (cw_text_after(ending, keys[i].ending))
			return keys[i].key;
	return CW_TERMINAL_OTHER;
}

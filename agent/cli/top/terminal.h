/*
 * The terminal on standard output, as a whole screen with single keys. It uses only the sequences
 * that every terminal since the VT100 has or ignores, and so needs no terminfo.
 */
#pragma once

#include <stdbool.h>
#include <termios.h>

/* Other keys are their bytes. */
enum cw_terminal_key {
	CW_TERMINAL_UP = 256,
	CW_TERMINAL_DOWN,
	CW_TERMINAL_PAGE_UP,
	CW_TERMINAL_PAGE_DOWN,
	CW_TERMINAL_HOME,
	CW_TERMINAL_END,
	CW_TERMINAL_OTHER,
};

/* { 0 } is a terminal that has not been taken. */
struct cw_terminal {
	bool taken;
	struct termios found;
};

/* Whether standard output is a terminal that can move its cursor. */
bool cw_terminal_has_screen(void);

/* Leaves both as they are if standard output has no size. */
void cw_terminal_size(int *width, int *height);

/*
 * Does nothing if the terminal is taken already, or top is a background job. Returns whether it is
 * taken.
 */
bool cw_terminal_take(struct cw_terminal *terminal);

/* Puts back the modes, the cursor and what the screen showed. */
void cw_terminal_release(struct cw_terminal *terminal);

/* Replaces the screen with these lines, in one write. Returns 0 or -errno. */
int cw_terminal_show(const char *lines);

/* Takes the first key off what was typed, which must not be empty. */
int cw_terminal_next_key(const char **typed);

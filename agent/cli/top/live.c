#include "cli/top/live.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "cli/top/terminal.h"

static const int caught[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH };

/* Block the signals before the first thread starts, so that it inherits the mask. */
static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < CW_ARRAY_SIZE(caught); i++)
		sigaddset(&signals, caught[i]);
	if (pthread_sigmask(SIG_BLOCK, &signals, NULL))
		return -1;
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Restores the terminal and lets the signal do what it would have done: end, stop or nothing. */
static void pass_signal_on(int fd, struct cw_terminal *terminal)
{
	struct signalfd_siginfo info;
	sigset_t one;

	if (read(fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGWINCH)
		return;
	/* Also for SIGCONT: whatever ran since a SIGSTOP has changed the modes and the screen. */
	cw_terminal_release(terminal);
	if (info.ssi_signo == SIGCONT)
		return;
	sigemptyset(&one);
	sigaddset(&one, (int)info.ssi_signo);
	(void)raise((int)info.ssi_signo);
	(void)pthread_sigmask(SIG_UNBLOCK, &one, NULL);
	(void)pthread_sigmask(SIG_BLOCK, &one, NULL);
}

/* Returns false to quit. */
static bool obey(int key, struct cw_top_view *view)
{
	switch (key) {
	case 'q':
	case 'Q':
		return false;
	case 'm':
		view->only_map = !view->only_map;
		break;
	case 'j':
	case CW_TERMINAL_DOWN:
		view->first_row++;
		break;
	case 'k':
	case CW_TERMINAL_UP:
		view->first_row--;
		break;
	case ' ':
	case CW_TERMINAL_PAGE_DOWN:
		view->first_row += view->rows_shown;
		break;
	case 'b':
	case CW_TERMINAL_PAGE_UP:
		view->first_row -= view->rows_shown;
		break;
	case 'g':
	case CW_TERMINAL_HOME:
		view->first_row = 0;
		break;
	case 'G':
	case CW_TERMINAL_END:
		view->first_row = INT_MAX / 2;
		break;
	default:
		break;
	}
	return true;
}

/* Returns false to quit, as also when the terminal has gone. */
static bool read_keys(struct cw_top_view *view)
{
	char typed[256] = "";

	if (read(STDIN_FILENO, typed, sizeof(typed) - 1) <= 0)
		return false;
	for (const char *rest = typed; *rest;)
		if (!obey(cw_terminal_next_key(&rest), view))
			return false;
	return true;
}

static int redraw(const struct cw_top_frame *frame, struct cw_top_view *view)
{
	CW_AUTO_FREE char *lines = NULL;
	size_t size;
	FILE *out = open_memstream(&lines, &size);

	if (!out)
		return -ENOMEM;
	cw_terminal_size(&view->width, &view->height);
	cw_top_draw(out, frame, view);
	return fclose(out) == 0 ? cw_terminal_show(lines) : -ENOMEM;
}

int cw_top_run_live(struct cw_top_feed *feed, struct cw_top_view *view, struct cw_error *error)
{
	CW_AUTO(cw_terminal_release) struct cw_terminal terminal = { 0 };
	CW_AUTO_CLOSE int signals = catch_signals();
	bool has_keys = isatty(STDIN_FILENO);

	if (signals < 0)
		return cw_fail(error, cw_errno(), "cannot catch signals: %m");
	for (;;) {
		struct pollfd fds[CW_TOP_FEED_OTHERS] = {
			{ .fd = signals, .events = POLLIN },
			{ .fd = has_keys && terminal.taken ? STDIN_FILENO : -1, .events = POLLIN },
		};
		int r = cw_top_feed_wait(feed, fds, error);

		if (r < 0)
			return r;
		if (fds[0].revents)
			pass_signal_on(signals, &terminal);
		else if (fds[1].revents && !read_keys(view))
			return 0;
		else if (r == 0 && !fds[1].revents)
			continue;
		r = feed->frame && cw_terminal_take(&terminal) ? redraw(feed->frame, view) : 0;
		if (r < 0)
			return cw_fail(error, r, "cannot draw on the terminal: %s", strerror(-r));
	}
}

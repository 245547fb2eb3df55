/* What the agent does about what it finds. */
#pragma once

/* The agent decides and reports in every mode, but writes only when it is enforcing. */
enum cw_mode {
	CW_MODE_ENFORCING,
	CW_MODE_OBSERVING,
	CW_MODE_PAUSED,
	CW_MODE_COUNT,
};

enum cw_on_escape {
	CW_ON_ESCAPE_AUTO,
	CW_ON_ESCAPE_RETURN,
	CW_ON_ESCAPE_REPORT,
};

static inline const char *cw_mode_name(enum cw_mode mode)
{
	static const char *const names[CW_MODE_COUNT] = { "enforcing", "observing", "paused" };

	return names[mode];
}

#include "cli/check_flags.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/control_client.h"
#include "settings/record.h"

#define FLAGS_FILE "/etc/default/cpuwarden"
#define FLAGS_FILE_LIMIT (1024 * 1024)

/* Whether any argument is an agent's flag, other than the output format or where the agent is. */
static bool has_agents_flags(const json_t *arguments)
{
	const json_t *each;
	size_t i;

	json_array_foreach(arguments, i, each) {
		const char *word = json_string_value(each);

		if (cw_text_after(word, "--") && !cw_text_after(word, "--output") &&
		    !cw_text_after(word, "--socket") && !cw_text_after(word, "--state-dir"))
			return true;
	}
	return !arguments;
}

/* Only systemd reads the service's file of flags, so this just warns where they may be missed. */
static void check_flags_file(struct cw_findings *findings, bool agent_is_running)
{
	CW_AUTO_FREE char *text = NULL;

	if (cw_file_read(AT_FDCWD, FLAGS_FILE, FLAGS_FILE_LIMIT, &text, NULL) < 0)
		return;
	if (cw_text_after(text, CW_UTF8_BOM "CPUWARDEN_FLAGS"))
		CW_FINDINGS_ADD(findings, "flags", CW_WARNING,
				"%s begins with a byte order mark, so systemd ignores the flags on "
				"its first line; save it without that mark",
				FLAGS_FILE);
	else if (!agent_is_running &&
		 (cw_text_after(text, "CPUWARDEN_FLAGS") || strstr(text, "\nCPUWARDEN_FLAGS")))
		CW_FINDINGS_ADD(findings, "flags", CW_WARNING,
				"no agent is running, so these checks take the default flags; to "
				"check those in %s, give them to 'cpuwarden check'",
				FLAGS_FILE);
}

void cw_check_take_agents_flags(struct cw_node_settings *settings, struct cw_usage usage,
				struct cw_findings *findings)
{
	struct cw_error error, flags = { "" };
	json_auto_t *request = json_pack("{ss}", "command", "settings"), *reply = NULL;
	const json_t *each;
	bool is_running;
	size_t i;

	if (has_agents_flags(settings->arguments))
		return;
	is_running = cw_control_ask(settings->socket, request, &reply, &error) == 0;
	check_flags_file(findings, is_running);
	if (!is_running)
		return;
	cw_node_settings_clear(settings);
	if (cw_settings_from_record(settings, cw_json_at(reply, "record"), &error) < 0) {
		CW_FINDINGS_ADD(findings, "agent", CW_FAILED,
				"cannot take the running agent's flags: %s", error.message);
		cw_node_settings_clear(settings);
		(void)cw_node_settings_parse(settings, usage, 1, (char *[]){ "check", NULL });
		return;
	}
	json_array_foreach(settings->arguments, i, each)
		cw_error_format(&flags, "%s %s", flags.message, json_string_value(each));
	CW_FINDINGS_ADD(findings, "agent", CW_OK,
			"it is running, and these checks take its flags:%s",
			*flags.message ? flags.message : " none");
	if (*cw_json_text(reply, "bad_settings"))
		CW_FINDINGS_ADD(findings, "settings", CW_FAILED,
				"the agent goes by the last good ones: %s",
				cw_json_text(reply, "bad_settings"));
}

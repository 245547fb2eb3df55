#include "report/finding.h"

#include "base/text.h"

void cw_findings_add(struct cw_findings *findings, const char *name,
		     const struct cw_finding *finding)
{
	static const char *const results[CW_VERDICTS] = { "ok", "warning", "failed", "unknown" };
	const char *cure = finding->cure.message;
	json_t *entry = json_pack("{ss ss ss}", "name", name, "result", results[finding->verdict],
				  "message", CW_PRINTABLE(finding->message.message));

	findings->has[finding->verdict] = true;
	if (findings->lists_cures)
		(void)json_object_set_new(entry, "cure", *cure ? json_string(cure) : json_null());
	(void)json_array_append_new(findings->list, entry);
}

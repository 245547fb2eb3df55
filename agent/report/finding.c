#include "report/finding.h"

#include "base/text.h"

void cw_findings_add(struct cw_findings *findings, const char *name,
		     const struct cw_finding *finding)
{
	static const char *const results[CW_VERDICTS] = { "ok", "warning", "failed", "unknown" };
	const struct cw_error cure = findings->site
					     ? cw_cures_describe(&finding->cures, findings->site)
					     : (struct cw_error){ "" };
	json_t *entry = json_pack("{ss ss ss}", "name", name, "result", results[finding->verdict],
				  "message", CW_PRINTABLE(finding->message.message));

	findings->has[finding->verdict] = true;
	if (findings->site)
		(void)json_object_set_new(entry, "cure",
					  *cure.message ? json_string(CW_PRINTABLE(cure.message))
							: json_null());
	(void)json_array_append_new(findings->list, entry);
}

/* The input is the gate's rules. Whatever they say, a node must still be able to boot. */
#include "fuzz.h"

#include "base/store.h"
#include "gate/rules.h"

static bool holds(const json_t *rules, const char *cpus, const char *source,
		  const char *application)
{
	const struct cw_nri_pod pod = {
		.id = "sandbox",
		.namespace = "shop",
		.runtime_handler = "",
		.labels = &(struct cw_nri_label){ "app.kubernetes.io/name", application },
		.label_count = 1,
		.annotations = &(struct cw_nri_label){ "kubernetes.io/config.source", source },
		.annotation_count = 1,
	};
	const struct cw_nri_container container = {
		.pod = &pod,
		.id = "ab",
		.name = "main",
		.cgroups_path = "/kubepods/podu/ab",
		.resources = { .shares = 2048, .cpus = cpus },
	};

	return cw_gate_holds(rules, &container);
}

void fuzz_one(char *input, size_t size)
{
	struct cw_error error = { "" };
	json_auto_t *rules = NULL;

	if (fuzz_refused(cw_store_decode(input, size, CW_GATE_RULES_VERSION, &rules, &error),
			 &error))
		return;
	(void)json_object_set_new(rules, "runtime_state_dir", json_string(fuzz_folder()));
	REQUIRE(!holds(rules, "2-3", "api", "db"));
	REQUIRE(!holds(rules, "", "file", "db"));
	REQUIRE(!holds(rules, "", "api", "cpuwarden"));
	if (holds(rules, "", "api", "db"))
		REQUIRE(strstr(cw_gate_explain(rules, "/a.json").message, "/a.json on that node"));
}

#include "fuzz.h"

#include "source/pin/workloads.h"

void fuzz_one(char *input, size_t size)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	const char *path = fuzz_write("workloads.yaml", input, size);
	struct cw_error error = { "" };

	if (fuzz_refused(cw_workloads_read(&workloads, path, false, &error), &error)) {
		REQUIRE(cw_text_after(error.message, path));
		return;
	}
	/* What is accepted can be put on record and read back. */
	for (size_t i = 0; i < workloads.count; i++) {
		const struct cw_pin_spec *spec = &workloads.each[i].spec;
		json_auto_t *object = cw_pin_spec_to_json(spec);
		struct cw_pin_spec again;

		REQUIRE(cw_pin_spec_from_json(object, &again, &error) == 0);
		REQUIRE(cw_pin_spec_equal(spec, &again));
		REQUIRE(!strstr(spec->workload.text, "/../"));
	}
}

#include "support/scratch.h"

#include "source/pin/workloads.h"

/* Each as "TARGET=COUNT#CPUSET@DEVICE" and a "!" if it is forced, or else the error. */
static struct cw_error read_all(const char *path, bool may_be_missing)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	struct cw_error text = { "" };

	if (cw_workloads_read(&workloads, path, may_be_missing, &text) < 0)
		return text;
	for (size_t i = 0; i < workloads.count; i++) {
		const struct cw_pin_spec *spec = &workloads.each[i].spec;

		cw_error_format(&text, "%s%s%s=%d#%s", text.message, i ? " " : "",
				spec->workload.text, (int)(spec->demand.cpu_milli / 1000),
				CW_CPULIST(&spec->demand.cpuset));
		for (size_t device = 0; device < spec->demand.device_count; device++)
			cw_error_format(&text, "%s@%s", text.message, spec->devices[device]);
		if (spec->demand.is_forced)
			cw_error_format(&text, "%s!", text.message);
	}
	return text;
}

static void test_a_file_reads_alike_however_it_is_written(CW_UNUSED void **state)
{
	static const char *const files[] = {
		"- target: unit/a\n  cpus: 2\n  devices: [eth0]\n- target: docker/b\n  cpuset: 6\n",
		"\xef\xbb\xbf# pins\r\ntarget: unit/a.service\r\ncpus: '2'\r\ndevices: eth0\r\n"
		"---\r\n---\r\ntarget: docker/b\r\ncpus: 1\r\ncpuset: \"6\"",
		"[{\"target\": \"unit/a\", \"cpus\": 2, \"devices\": [\"eth0\"]},\n"
		"\t{\"target\": \"docker/b\", \"cpus\": null, \"cpuset\": 6}]",
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(files); i++) {
		scratch_write("w.yaml", files[i]);
		assert_string_equal(read_all("w.yaml", false).message,
				    "unit/a.service=2#@eth0 docker/b=1#6");
	}
}

static void test_a_bad_file_gets_its_line_and_cause(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "- target: unit/a\n  cpu: 2\n", "w.yaml:2: unknown key 'cpu'" },
		{ "- target: unit/a\n  cpus: 1.5\n", "w.yaml:2: cpus cannot be '1.5'" },
		{ "- target: unit/a\n  cpus: 1\n  cpuset: 3-\n",
		  "w.yaml:3: cpuset cannot be '3-'" },
		{ "- target: unit/a\n  cpuset: [2, 3]\n", "w.yaml:2: cpuset" },
		{ "# a\n- target: unit/a\n", "w.yaml:2: give cpus or cpuset" },
		{ "- target: unit/a\n  cpus: 1\n  force: 2\n", "w.yaml:3: force" },
		{ "- cpus: 1\n", "w.yaml:1: give a target" },
		{ "- cpus: 1\n  target: redis\n", "w.yaml:2: 'redis' is no target" },
		{ "- unit/a\n", "w.yaml:1: a workload is a map" },
		{ "- target: unit/a\n  cpus: 1\n  devices:\n  - {}\n", "w.yaml:4: '' is no PCI" },
		{ "- {target: unit/a, cpus: 1}\n- {target: unit/a.service, cpus: 2}\n",
		  "w.yaml:2: unit/a.service is declared already, at w.yaml:1" },
		{ "- target: unit/a\n  cpus: 1\n  cpu-c-states: off\n",
		  "w.yaml:3: cpu-c-states cannot be 'off'" },
		{ "- target: unit/a\n  cpus: 1\n  cpu-freq-governor: x\n",
		  "w.yaml:3: unknown key" },
		{ "- target: unit/a\n cpus: 1\n", "w.yaml:2:" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		scratch_write("w.yaml", rows[i][0]);
		assert_mentions(read_all("w.yaml", false).message, rows[i][1]);
	}
}

static void test_a_folder_is_read_in_order_and_may_be_missing(CW_UNUSED void **state)
{
	scratch_write("d/20.yml", "{target: unit/a, cpus: 1, force: true}");
	scratch_write("d/10.yaml", "{target: unit/b, cpus: 1, force: false}");
	scratch_write("d/30.yaml", "# - target: unit/c\n");
	scratch_write("d/10.yaml.dpkg-old", "bad");
	scratch_write("d/.#10.yaml", "bad");
	assert_string_equal(read_all("d", false).message, "unit/b.service=1# unit/a.service=1#!");
	assert_string_equal(read_all("none", true).message, "");
	assert_mentions(read_all("none", false).message, "cannot read none: No such file");
}

static void test_each_file_is_read_or_named_and_a_bad_one_costs_only_itself(CW_UNUSED void **state)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	CW_AUTO_FREE char *remarks = NULL;
	struct cw_error error;

	scratch_write("d/1.yaml", "[{target: unit/a, cpus: x}, {target: unit/b, cpus: 1}]");
	scratch_write("d/2.YAML", "{target: unit/c, cpus: 1}");
	scratch_write("d/3.conf", "{target: unit/d, cpus: 1}");
	scratch_write("d/.4.yaml", "{target: unit/e, cpus: 1}");
	scratch_write("d/more/5.yaml", "{target: unit/f, cpus: 1}");
	scratch_write("d/..data/2.YAML", "{target: unit/c, cpus: 1}");
	assert_int_equal(cw_workloads_read(&workloads, "d", false, &error), -EINVAL);
	assert_mentions(error.message, "d/1.yaml:1: cpus cannot be 'x'");
	assert_int_equal(workloads.count, 2);
	assert_string_equal(workloads.each[1].spec.workload.text, "unit/c.service");
	assert_int_equal(json_array_size(workloads.remarks), 3);
	remarks = json_dumps(workloads.remarks, 0);
	assert_mentions(remarks, "d/.4.yaml is not read, because it is hidden");
	assert_mentions(remarks, "d/3.conf is not read, because its name does not end in");
	assert_mentions(remarks, "d/more is not read");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_a_file_reads_alike_however_it_is_written),
		scratch_test(test_a_bad_file_gets_its_line_and_cause),
		scratch_test(test_each_file_is_read_or_named_and_a_bad_one_costs_only_itself),
		scratch_test(test_a_folder_is_read_in_order_and_may_be_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

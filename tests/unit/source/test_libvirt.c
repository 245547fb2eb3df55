#include "support/scratch.h"

#include "source/pin/libvirt.h"

static struct cw_domain parse(const char *xml)
{
	struct cw_domain domain;

	assert_int_equal(cw_domain_parse(xml, strlen(xml), &domain, &(struct cw_error){ "" }), 0);
	return domain;
}

static void test_a_running_machine_is_read_from_its_status(CW_UNUSED void **state)
{
	struct cw_domain domain =
		parse("<!-- WARNING --><domstatus state='paused' reason='starting up' pid='77'>"
		      "<vcpus><vcpu id='0' pid='80'/></vcpus>"
		      "<domain type='kvm' id='4'><memory unit='KiB'>2097152</memory>"
		      "<memoryBacking><hugepages><page size='1048576' "
		      "unit='KiB'/></hugepages></memoryBacking>"
		      "<vcpu placement='static' current='2'>8</vcpu>"
		      "<cputune><vcpupin vcpu='0' cpuset='2-5,^4'/><vcpupin vcpu='1' "
		      "cpuset='9'/></cputune>"
		      "<numatune><memory mode='strict' nodeset='1'/></numatune>"
		      "<cpu><topology sockets='1' cores='4' threads='2'/></cpu>"
		      "<devices><memory model='dimm'>5</memory></devices></domain></domstatus>");

	assert_true(domain.id == 4 && domain.pid == 77 && domain.is_starting);
	assert_true(domain.vm.vcpus == 2 && domain.vm.vcpus_per_core == 2 &&
		    domain.vm.binds_memory);
	assert_true(cw_vm_is_pinned(&domain.vm));
	assert_string_equal(CW_CPULIST(&domain.vm.vcpu_pins), "2-3,5,9");
	assert_int_equal(domain.vm.memory.bytes[CW_PAGES_1GI], UINT64_C(2) << 30);
}

static void test_a_vcpupin_for_some_vcpus_is_not_all_that_it_needs(CW_UNUSED void **state)
{
	struct cw_domain domain =
		parse("<domain><memory>1024</memory><vcpu cpuset='4-7'>\n 3\n</vcpu>"
		      "<cputune><vcpupin vcpu='1' cpuset='5'/></cputune></domain>");

	assert_true(!domain.id && !domain.pid && domain.vm.vcpus == 3 &&
		    !cw_vm_is_pinned(&domain.vm));
	assert_string_equal(CW_CPULIST(&domain.vm.cpuset), "4-7");
	assert_int_equal(domain.vm.memory.bytes[CW_PAGES_ORDINARY], 1 << 20);
}

static void test_a_bad_file_gets_its_cause(CW_UNUSED void **state)
{
	static const char *const rows[][2] = { { "<domain>\n<vcpu></domain>",
						 "line 2: mismatched tag" },
					       { "<network/>", "it defines no domain" } };
	struct cw_domain domain;
	struct cw_error error;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_int_equal(cw_domain_parse(rows[i][0], strlen(rows[i][0]), &domain, &error),
				 -EBADMSG);
		assert_string_equal(error.message, rows[i][1]);
	}
}

static void test_a_cgroup_has_its_machines_id(CW_UNUSED void **state)
{
	assert_int_equal(cw_domain_id_of_cgroup("/machine.slice/machine-qemu\\x2d12\\x2ddb.scope"),
			 12);
	assert_int_equal(cw_domain_id_of_cgroup("/machine/qemu-3-db.libvirt-qemu"), 3);
	assert_int_equal(
		cw_domain_id_of_cgroup("/machine.slice/machine-qemu\\x2d12\\x2ddb.scope/libvirt"),
		0);
	assert_int_equal(cw_domain_id_of_cgroup("/machine.slice/machine-lxc\\x2d12\\x2ddb.scope"),
			 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_running_machine_is_read_from_its_status),
		cmocka_unit_test(test_a_vcpupin_for_some_vcpus_is_not_all_that_it_needs),
		cmocka_unit_test(test_a_bad_file_gets_its_cause),
		cmocka_unit_test(test_a_cgroup_has_its_machines_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

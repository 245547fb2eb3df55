#include "fuzz.h"

#include "source/pin/libvirt.h"

void fuzz_one(char *input, size_t size)
{
	struct cw_error error = { "" };
	struct cw_domain domain;

	if (fuzz_refused(cw_domain_parse(input, size, &domain, &error), &error))
		return;
	REQUIRE(domain.pid >= 0 && domain.vm.vcpus >= 0 && domain.vm.vcpus_per_core >= 0);
	REQUIRE(domain.vm.pinned_vcpus || cw_cpuset_is_empty(&domain.vm.vcpu_pins));
}

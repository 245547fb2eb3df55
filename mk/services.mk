# Pins of units and containers, in guests with Debian's systemd, Redis, Docker and Podman.

SERVICES := $(BUILD)/services
SERVICES_ROOT := $(SERVICES)/root
# in_services_guest VM-OPTIONS,MARKERS
in_services_guest = tools/vm $(1) -- env BUILD=$(BUILD) PYTHONPATH=tests/system \
	RECORD_RELEASED=$(RECORD_RELEASED) SEED=$(SEED) SOAK_PERCENT=$(PERCENT) \
	$(PYTEST) -p sanitizers tests/services -m '$(2)' $(SELECT) $(if $(ONLY),|| test $$? = 5)

FIRST_BOOT_TESTS := not (second_boot or latest or lived_in or no_engines)$(if $(filter full,$(SCOPE)),, and not slow)

.PHONY: test-services test-lived-in services-root lint-services

test-services: ## Pin units and containers under ASan, and boot again (root); takes FULL=1, ONLY=
	tools/setup test
	$(MAKE) -s -j$(JOBS) services-root released
	$(call in_services_guest,--services --kernel 6.12 --timeout 3600,$(FIRST_BOOT_TESTS))
	$(call in_services_guest,--services --kernel 6.1 --append 'isolcpus=6-7 nohz_full=6-7',second_boot)
	$(if $(filter full,$(SCOPE)),$(call in_services_guest,--services --kernel latest,latest))

test-lived-in: ## Pin at random among libvirt, taskset and containers (root); takes SEED=, PERCENT=
	tools/setup test
	$(MAKE) -s -j$(JOBS) services-root
	$(call in_services_guest,--systemd --kernel 6.1 --append isolcpus=6-7,no_engines)
	$(call in_services_guest,--lived-in --kernel 6.12 --append isolcpus=6-7 --timeout 7200,lived_in)
	$(call in_services_guest,--lived-in --kernel 6.1 --append isolcpus=6-7 --timeout 7200,lived_in)

# An installation with the sanitized program. tests/package has the shipped one under the same units.
services-root: all $(ASAN_PROGRAM) $(SYSTEM_HELPERS)
	$(RM) -r $(SERVICES)
	$(MAKE) install DESTDIR=$(SERVICES_ROOT) PREFIX=/usr
	install $(ASAN_PROGRAM) $(SERVICES_ROOT)/usr/bin/cpuwarden
	for unit in $(UNITS); do \
		install -Dm644 -t $(SERVICES_ROOT)/usr/lib/systemd/system/$$unit.d \
			tests/services/sanitizers.conf || exit; \
	done

lint-scripts: lint-services

lint-services:
	MYPYPATH=tests/system $(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy \
		$(call python_support,tests/services)

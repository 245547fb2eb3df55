# Pins of units and containers, in guests with Debian's systemd, Redis, Docker and Podman.

SERVICES := $(BUILD)/services
# in_services_guest VM-OPTIONS,MARKERS
in_services_guest = tools/vm --services $(1) -- env BUILD=$(BUILD) PYTHONPATH=tests/system \
	RECORD_RELEASED=$(RECORD_RELEASED) $(PYTEST) tests/services -m '$(2)' $(SELECT) $(if $(ONLY),|| test $$? = 5)

# CI has time only for the main uses, and for one cgroup driver of each engine.
FIRST_BOOT_TESTS := not second_boot and not latest$(if $(FULL)$(ONLY),, and not slow)

.PHONY: test-services lint-services

test-services: ## Pin units and containers in a guest, and boot it again (root); takes FULL=1, ONLY=
	tools/setup test
	$(RM) -r $(SERVICES)
	$(MAKE) -s -j$(JOBS) install released DESTDIR=$(SERVICES)/root PREFIX=/usr
	$(call in_services_guest,--kernel 6.12 --timeout 3600,$(FIRST_BOOT_TESTS))
	$(call in_services_guest,--kernel 6.1 --append 'isolcpus=6-7 nohz_full=6-7',second_boot)
	$(if $(FULL)$(ONLY),$(call in_services_guest,--kernel latest,latest))

lint-scripts: lint-services

lint-services:
	MYPYPATH=tests/system $(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy \
		$(call python_support,tests/services)

# What the last release offers and stores. docs/dev/compatibility.md says how the tests hold it.

RELEASES := $(strip $(file <tests/released/commits))
RELEASED := $(BUILD)/commits/$(lastword $(RELEASES))/cpuwarden

.PHONY: released released-image record-released lint-released

$(BUILD)/commits/%/cpuwarden:
	tools/build-commit $* $(@D)

# A tarball or a shallow clone lacks the commits, and the tests that need them are skipped.
released:
	@for commit in $(RELEASES); do \
		! git cat-file -e $$commit 2>/dev/null || $(MAKE) -s $(BUILD)/commits/$$commit/cpuwarden || exit; \
	done

released-image: released
	test ! -e $(RELEASED) || tools/image $(RELEASED) $(BUILD)/released-image.tar released

record-released: ## Record the interface of the last commit in tests/released/commits (root)
	tools/setup test chart
	$(MAKE) -s -j$(JOBS) $(RELEASED) $(SYSTEM_HELPERS)
	RECORD_RELEASED=1 CPUWARDEN=$(RELEASED) $(PYTEST) tests/cli/test_released_commands.py \
		tests/chart/test_released_values.py
	tools/vm -- env RECORD_RELEASED=1 BUILD=$(BUILD) $(PYTEST) tests/system/test_released_interface.py
	$(MAKE) test-services RECORD_RELEASED=1 ONLY=test_released

lint-scripts: lint-released

lint-released:
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tests/released/record.py

# What the last release offers and stores. docs/dev/compatibility.md says how the tests hold it.

RELEASE := $(file <tests/released/commit)
RELEASED := $(BUILD)/commits/$(RELEASE)/cpuwarden

.PHONY: released record-released lint-released

$(BUILD)/commits/%/cpuwarden:
	tools/build-commit $* $(@D)

# Not of `test`, whose prerequisites are made before the compiler is installed.
test-system: released

# A tarball or a shallow clone lacks the commit, and the tests that need it are skipped.
released:
	@if git cat-file -e $(RELEASE) 2>/dev/null; then $(MAKE) -s $(RELEASED); fi

record-released: ## Record the interface of the commit in tests/released/commit (root)
	tools/setup test
	$(MAKE) -s -j$(JOBS) $(RELEASED) $(SYSTEM_HELPERS)
	RECORD_RELEASED=1 CPUWARDEN=$(RELEASED) $(PYTEST) tests/cli/test_released_commands.py
	tools/vm -- env RECORD_RELEASED=1 BUILD=$(BUILD) $(PYTEST) tests/system/test_released_interface.py

lint-scripts: lint-released

lint-released:
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tests/released/record.py

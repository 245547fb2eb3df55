# Other architectures, kernels and versions of systemd. See docs/reference/platforms.md.

ARM64 := $(BUILD)/arm64
ARM64_IMAGE := $(ARM64)/cpuwarden-image.tar
ARM64_TESTS := smoke or test_repair or test_escapes

.PHONY: arm64 image-multiarch test-arm64 test-platforms test-kernel-latest test-kernel-rt test-tuned lint-platforms

arm64: ## Cross-build build/arm64/cpuwarden and its image (root)
	tools/setup cross
	sysroot=$$(tools/guest/image sysroot-arm64) && \
	SYSROOT=$$sysroot PKG_CONFIG_SYSROOT_DIR=$$sysroot \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig \
	$(MAKE) -s -j$(JOBS) BUILD=$(ARM64) CC="aarch64-linux-gnu-gcc --sysroot=$$sysroot" \
		image $(ARM64)/tests/system/workload

image-multiarch: image arm64 ## Make one image for amd64 and arm64, build/cpuwarden-multiarch.tar (root)
	tools/image-index $(BUILD)/cpuwarden-multiarch.tar $(BUILD)/cpuwarden-image.tar $(ARM64_IMAGE)

# on_platform VM-OPTIONS,TEST
on_platform = tools/vm $(1) -- env BUILD=$(BUILD) PYTHONPATH=tests/system $(PYTEST) tests/platforms/$(2)

test-arm64: ## Pin and repair in an emulated arm64 guest (root); ONLY=NAME picks other tests
	tools/setup test
	$(MAKE) image-multiarch
	$(call on_platform,--arch arm64,test_image.py)
	tools/vm --arch arm64 -- env BUILD=$(ARM64) $(PYTEST) tests/system -k '$(or $(ONLY),$(ARM64_TESTS))'

test-platforms: ## Test Linux 5.10, lockdown and systemd 247, each in a guest (root)
	tools/setup test
	$(MAKE) -s -j$(JOBS) all $(SYSTEM_HELPERS)
	$(call on_platform,--debian11 --kernel 5.10,test_refusals.py::test_linux_5_10)
	$(call on_platform,,test_refusals.py::test_lockdown)
	$(call on_platform,--debian11 --systemd,test_old_systemd.py)

test-kernel-latest: ## Run the system tests on the kernel latest (root)
	tools/setup test
	$(MAKE) -s -j$(JOBS) all $(SYSTEM_HELPERS) $(OTHER_LAYOUT)/cpuwarden released
	$(call in_guest,--kernel latest)

test-kernel-rt: ## Run the core system tests on Debian's PREEMPT_RT kernel (root)
	tools/setup test
	$(MAKE) -s -j$(JOBS) all $(SYSTEM_HELPERS) $(OTHER_LAYOUT)/cpuwarden released
	$(call in_guest,--kernel rt,-k 'smoke or core or test_authors.py')

test-tuned: ## Boot a guest with the cures that audit gives, and test that it is fit (root)
	tools/setup test demo
	$(MAKE) -s -j$(JOBS) all $(SYSTEM_HELPERS)
	BUILD=$(BUILD) tests/tuned/run $(PYTEST)

lint-scripts: lint-platforms

lint-platforms:
	MYPYPATH=tests/system $(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tests/platforms/conftest.py

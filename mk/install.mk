# Installing and packaging, and the tests of both.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DOCDIR ?= $(PREFIX)/share/doc/cpuwarden
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
SYSTEMDDIR ?= $(PREFIX)/lib/systemd

MANUAL := $(BUILD)/cpuwarden.8.in
UNITS := cpuwarden.service cpuwarden-uninstall.service
PRESET := 80-cpuwarden.preset
PAGES := CHANGELOG.md $(wildcard docs/*.md)
REFERENCE_PAGES := $(wildcard docs/reference/*.md)
DEV_PAGES := $(wildcard docs/dev/*.md)

.PHONY: install uninstall deb test-package test-debian13 lint-install

# So that "sudo make install" after "make" leaves nothing of root's in the checkout.
all: $(MANUAL)

$(MANUAL): $(BUILD)/cpuwarden man/cpuwarden.8.in tools/manual tools/manual.awk
	tools/manual $< man/cpuwarden.8.in >$@

# install_template FILE,PATH
define install_template
install -Dm644 $(1) '$(DESTDIR)$(2)'
sed -i -e 's|@BINDIR@|$(BINDIR)|' -e 's|@DOCDIR@|$(DOCDIR)|' '$(DESTDIR)$(2)'

endef

install: all ## Install under PREFIX (/usr/local), within DESTDIR; starts nothing
	$(if $(filter-out /%,$(BINDIR)),$(error the units need an absolute PREFIX with no space in it))
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(BUILD)/cpuwarden $(GATE)
	install -Dm644 deploy/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/cpuwarden'
	install -Dm644 -t '$(DESTDIR)$(DOCDIR)' $(PAGES)
	install -Dm644 -t '$(DESTDIR)$(DOCDIR)/reference' $(REFERENCE_PAGES)
	install -Dm644 -t '$(DESTDIR)$(DOCDIR)/dev' $(DEV_PAGES)
	install -Dm644 -t '$(DESTDIR)$(SYSTEMDDIR)/system-preset' deploy/systemd/$(PRESET)
	$(foreach unit,$(UNITS),$(call install_template,deploy/systemd/$(unit).in,$(SYSTEMDDIR)/system/$(unit)))
	$(call install_template,$(MANUAL),$(MANDIR)/man8/cpuwarden.8)

uninstall: ## Remove the files of make install
	$(RM) '$(DESTDIR)$(BINDIR)/cpuwarden' '$(DESTDIR)$(BINDIR)/cpuwarden-gate' \
		'$(DESTDIR)$(COMPLETIONDIR)/cpuwarden' \
		'$(DESTDIR)$(MANDIR)/man8/cpuwarden.8' '$(DESTDIR)$(SYSTEMDDIR)/system-preset/$(PRESET)' \
		$(UNITS:%='$(DESTDIR)$(SYSTEMDDIR)/system/%') \
		$(patsubst %,'$(DESTDIR)$(DOCDIR)/%',$(subst docs/,,$(PAGES) $(REFERENCE_PAGES) $(DEV_PAGES)))
	for folder in '$(DESTDIR)$(DOCDIR)/reference' '$(DESTDIR)$(DOCDIR)/dev' '$(DESTDIR)$(DOCDIR)'; do \
		test ! -d "$$folder" || rmdir --ignore-fail-on-non-empty "$$folder" || exit; \
	done

deb: ## Make the Debian package, build/cpuwarden_VERSION_ARCH.deb
	tools/setup package
	$(RM) -r $(BUILD)/deb
	$(MAKE) -s -j$(JOBS) install DESTDIR=$(BUILD)/deb PREFIX=/usr
	tools/deb $(BUILD)/deb $(BUILD)

test-package: ## Install the last commit's package in a guest with systemd, and use it (root)
	tools/setup test package
	tools/build-clone $(BUILD)/package
	tools/vm --services -- env BUILD=$(BUILD) PYTHONPATH=tests/system $(PYTEST) tests/package $(SELECT)

test-debian13: ## Build, and run the unit tests and the demo, in a Debian 13 chroot (root)
	tools/setup test
	tools/debian13 make -s -j$(JOBS) all test-unit
	tools/debian13 make -s demo deb

lint-scripts: lint-install

lint-install:
	shellcheck deploy/completion.bash deploy/dlopened deploy/kubectl-cpuwarden $(addprefix deploy/debian/,postinst prerm postrm)

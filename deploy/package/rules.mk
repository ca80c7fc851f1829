# `make install`, `make uninstall` and `make deb`.

PREFIX  ?= /usr/local
DATADIR ?= $(PREFIX)/share
DOCDIR  ?= $(DATADIR)/doc/nmt-bpf
# Debian's zsh does not look in site-functions under /usr.
ZSHDIR  ?= $(DATADIR)/zsh/site-functions
DOCS    := $(wildcard README.md docs/*.md)

INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/nmt-bpf
INSTALLED_MANUAL  = $(DESTDIR)$(DATADIR)/man/man8/nmt-bpf.8
INSTALLED_BASH    = $(DESTDIR)$(DATADIR)/bash-completion/completions/nmt-bpf
INSTALLED_ZSH     = $(DESTDIR)$(ZSHDIR)/_nmt-bpf

.PHONY: install uninstall deb

$(BUILD)/nmt-bpf.8: docs/usage.md deploy/package/man.awk
	@command -v scdoc >/dev/null || { echo "Cannot make the manual page without scdoc." >&2; exit 1; }
	@mkdir -p $(@D)
	awk -f deploy/package/man.awk $< >$@.scd
	scdoc <$@.scd >$@

install: $(BUILD)/nmt-bpf $(BUILD)/nmt-bpf.8
	install -D -m 755 $(BUILD)/nmt-bpf "$(INSTALLED_PROGRAM)"
	install -D -m 644 $(BUILD)/nmt-bpf.8 "$(INSTALLED_MANUAL)"
	install -D -m 644 deploy/completion/nmt-bpf.bash "$(INSTALLED_BASH)"
	install -D -m 644 deploy/completion/_nmt-bpf "$(INSTALLED_ZSH)"
	for page in $(DOCS); do install -D -m 644 $$page "$(DESTDIR)$(DOCDIR)/$$page" || exit; done

uninstall:
	$(RM) "$(INSTALLED_PROGRAM)" "$(INSTALLED_MANUAL)" "$(INSTALLED_BASH)" "$(INSTALLED_ZSH)"
	for page in $(DOCS); do $(RM) "$(DESTDIR)$(DOCDIR)/$$page"; done
	for folder in "$(DESTDIR)$(DOCDIR)/docs" "$(DESTDIR)$(DOCDIR)"; do \
	    [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

deb:
	@$(INSTALL_PACKAGES) build deb
	$(RM) -r $(BUILD)/deb
	@$(MAKE) $(PARALLEL) install DESTDIR=$(BUILD)/deb PREFIX=/usr \
	    ZSHDIR=/usr/share/zsh/vendor-completions
	deploy/package/deb.sh $(BUILD)/deb $(BUILD)

# What the build needs from the machine. Targets that install packages then run make again, since
# pkg-config is asked when the Makefile is read.

INSTALL_PACKAGES := deploy/setup/packages.sh install
BUILD_TOOLS       = $(firstword $(CC)) $(CLANG) $(BPFTOOL) pkg-config protoc-c
# Uses every core, unless the user chose a number.
PARALLEL          = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: packages prerequisites

packages:
	@$(INSTALL_PACKAGES) build

# Looks for the things themselves, so that any distribution will do.
prerequisites:
	@missing=$$( \
	    for tool in $(BUILD_TOOLS); do command -v $$tool >/dev/null || echo $$tool; done; \
	    pkg-config --exists $(LIBRARIES) 2>/dev/null || for library in $(LIBRARIES); do \
	        pkg-config --exists $$library 2>/dev/null || echo $$library; done; \
	    $(CC) -print-file-name=libiberty.a 2>/dev/null | grep -q / || echo libiberty); \
	[ -z "$$missing" ] || { \
	    echo "Cannot build without:" $$missing; \
	    echo "On Debian 12, run \`make packages\`; deploy/setup/packages.txt has the list."; \
	    exit 1; } >&2

$(OBJECTS) $(BPF_OBJECTS) $(BUILD)/user/main.o: | prerequisites

.PHONY: lint

lint:
	@$(INSTALL_PACKAGES) build guest test lint
	@$(MAKE) $(PARALLEL) --keep-going lint-all

ifneq ($(filter lint-% tidy/%,$(MAKECMDGOALS)),)
include .ci/lint.mk
endif

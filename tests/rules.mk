# `make test` runs everything. `make e2e` runs end-to-end tests alone: TESTS selects by name, and ON
# is host, 6.1, 6.12 or all.

PYTHON  := /usr/bin/python3
ON      ?= host
ROUNDS  ?= 200
MINUTES ?= 10

.PHONY: test test-kernels e2e soak

test:
	@$(INSTALL_PACKAGES) build guest test deb
	@$(MAKE) $(PARALLEL) unit all programs
	@$(MAKE) --no-print-directory e2e ON=all

# `make test` runs each test that depends on the kernel in one guest. This runs it in both.
test-kernels:
	@$(MAKE) --no-print-directory e2e ON=6.1
	@$(MAKE) --no-print-directory e2e ON=6.12

e2e: all programs
	NMT_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/e2e/run.py --on $(ON) $(TESTS)

soak: all programs
	NMT_BUILD=$(abspath $(BUILD)) NMT_SOAK_ROUNDS=$(ROUNDS) NMT_SOAK_MINUTES=$(MINUTES) \
	    $(PYTHON) tests/e2e/soak.py

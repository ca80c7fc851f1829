# `make e2e` runs the end-to-end tests: TESTS selects by name, and ON is host, 6.1, 6.12 or all.

PYTHON := /usr/bin/python3
ON     ?= host

.PHONY: e2e

e2e: all programs
	NMT_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/e2e/run.py --on $(ON) $(TESTS)

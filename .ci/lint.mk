# `make lint` checks every file that git does not ignore. `make tidy/FILE` checks one.

LINTED       := $(wildcard $(shell git ls-files --cached --others --exclude-standard))
TIDY_TARGETS := $(addprefix tidy/,$(call not_foreign,$(filter %.c %.cc,$(LINTED))))
PYTHON_FILES := $(filter %.py,$(LINTED))

.PHONY: lint-all lint-format lint-shell lint-python $(TIDY_TARGETS)

lint-all: lint-format lint-shell lint-python $(TIDY_TARGETS)

lint-format:
	@clang-format-19 --dry-run --Werror $(filter %.c %.cc %.h,$(LINTED))

lint-shell:
	@shellcheck $(filter %.sh .ci/run,$(LINTED))

# Test cases need no annotations. Folders are checked apart, since their module names may repeat.
TYPED_FILES := $(filter-out $(addprefix tests/e2e/,test_% slow_% soak.py support/%),$(PYTHON_FILES))

lint-python:
	@$(PYTHON) -m black --quiet --check --diff $(PYTHON_FILES)
	@$(PYTHON) -m flake8 $(PYTHON_FILES)
	@$(foreach folder,$(sort $(dir $(TYPED_FILES))),MYPYPATH=tests/e2e $(PYTHON) -m mypy --strict \
	    --no-error-summary --cache-dir $(BUILD)/mypy \
	    $(filter $(wildcard $(folder)*.py),$(TYPED_FILES)) &&) true

TIDY_FLAGS = $(USER_FLAGS) -DBUILD_DIR='"$(BUILD)"'
tidy/%.bpf.c: TIDY_FLAGS = $(BPF_FLAGS)
tidy/%.cc: TIDY_FLAGS = -std=gnu++17 -fsized-deallocation

# With its default, the analyser takes twice as long, nearly all of it on a few loops.
ANALYSER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=30000

# The library is built first for the sake of its generated headers.
$(TIDY_TARGETS): tidy/%: $(BUILD)/libnmt.a
	@output=$$(clang-tidy-19 --quiet $* -- $(TIDY_FLAGS) $(ANALYSER_FLAGS) 2>&1) || \
	    { echo "$$output"; exit 1; }

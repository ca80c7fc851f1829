# The programs that the end-to-end tests trace, built as distributions do: optimised, and without
# frame pointers. NAME.c or NAME.cc becomes NAME, and libNAME.c becomes libNAME.so. A source asks
# for more with a line such as `/* Build flags: -static */`. NAME-musl is NAME.c against musl.

PROGRAM_DIR     := $(BUILD)/tests/programs
PROGRAM_SOURCES := $(wildcard tests/programs/*.c tests/programs/*.cc)
PROGRAM_HEADERS := $(wildcard tests/programs/*.h)
PROGRAM_FLAGS    = -O2 -g -fomit-frame-pointer -D_GNU_SOURCE -pthread $(WARNINGS) $(PROGRAM_FLAGS-$(ARCH))
# Return addresses are signed, as they are in all of Debian 13.
PROGRAM_FLAGS-aarch64 := -mbranch-protection=standard
MUSL_CC         ?= musl-gcc
OBJCOPY         ?= objcopy
OWN_FLAGS        = $(shell sed -n 's|^/\* Build flags: \(.*\) \*/$$|\1|p' $<)

PROGRAMS += $(foreach name,$(basename $(notdir $(PROGRAM_SOURCES))),\
    $(PROGRAM_DIR)/$(name)$(if $(filter lib%,$(name)),.so))

.PHONY: programs

programs: $(PROGRAMS)

$(PROGRAM_DIR)/lib%.so: tests/programs/lib%.c $(PROGRAM_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC -o $@ $< $(OWN_FLAGS)

$(PROGRAM_DIR)/%-musl: tests/programs/%.c $(PROGRAM_HEADERS)
	@mkdir -p $(@D)
	$(MUSL_CC) $(PROGRAM_FLAGS) -o $@ $< $(OWN_FLAGS)

$(PROGRAM_DIR)/%: tests/programs/%.c $(PROGRAM_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -o $@ $< $(OWN_FLAGS)

$(PROGRAM_DIR)/%: tests/programs/%.cc $(PROGRAM_HEADERS)
	@mkdir -p $(@D)
	$(CXX) -std=gnu++17 $(PROGRAM_FLAGS) -o $@ $< $(OWN_FLAGS)

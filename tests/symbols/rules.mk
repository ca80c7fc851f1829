# The files that the unit tests of user/target and user/symbols read.

SAMPLE_DIR := $(BUILD)/tests/symbols
SAMPLES    := $(addprefix $(SAMPLE_DIR)/,gcc.so clang.so dwarf4.so split.so cxx.so go)

$(SAMPLE_DIR)/gcc.so:    SAMPLE_CC = gcc
$(SAMPLE_DIR)/clang.so:  SAMPLE_CC = $(CLANG)
$(SAMPLE_DIR)/dwarf4.so: SAMPLE_CC = gcc -gdwarf-4 -gz
$(SAMPLE_DIR)/split.so:  SAMPLE_CC = gcc -gsplit-dwarf

$(SAMPLE_DIR)/%.so: tests/symbols/sample.c
	@mkdir -p $(@D)
	$(SAMPLE_CC) -O2 -g $(WARNINGS) -shared -fPIC -Wl,--build-id,-soname,libsample.so.1 -o $@ $<

$(SAMPLE_DIR)/cxx.so: tests/symbols/sample.cc
	@mkdir -p $(@D)
	$(CXX) -O2 -g $(WARNINGS) -shared -fPIC -o $@ $<

$(SAMPLE_DIR)/go: tests/symbols/sample.go
	@mkdir -p $(@D)
	GOCACHE=$(abspath $(@D))/go-cache go build -o $@ $<

$(addprefix $(BUILD)/sanitized/tests/unit/test_,module symbolizer debug_files hostile_files): \
    | $(SAMPLES)

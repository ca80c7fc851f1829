# `make` builds build/nmt-bpf and installs nothing. README.md lists the other targets.

BUILD    ?= build
CLANG    ?= clang-19
BPFTOOL  ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS   ?= -O2 -g
LDFLAGS  ?= -Wl,-z,now
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 $(if $(CI),-Werror)

# The compiler decides the architecture. A folder that is named after one is built only for it.
ARCHES           := x86_64 aarch64
ARCH             := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
BPF_ARCH-x86_64  := x86
BPF_ARCH-aarch64 := arm64
not_foreign       = $(foreach path,$1,\
                        $(if $(filter $(filter-out $(ARCH),$(ARCHES)),$(subst /, ,$(path))),,$(path)))

LIBRARIES := libbpf libdw libelf capstone glib-2.0 jansson libevent libevent_pthreads \
             sqlite3 libprotobuf-c zlib liblzma ncursesw
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE -pthread -Iuser -Ibpf -Ibpf/$(ARCH) \
             -isystem $(BUILD)/generated $(LIBRARY_FLAGS)
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
LDLIBS    := -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES) 2>/dev/null) -liberty -lm -pthread
BPF_FLAGS  = -target bpf -mcpu=v3 -O2 -g -Ibpf -Ibpf/$(ARCH) -Ivmlinux \
             -D__TARGET_ARCH_$(BPF_ARCH-$(ARCH)) \
             -idirafter $(SYSROOT)/usr/include/$(ARCH)-linux-gnu -Wno-unused-parameter
SANITIZE  := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

SOURCES     := $(call not_foreign,$(wildcard user/*/*.c user/*/*/*.c))
OBJECTS     := $(SOURCES:%.c=$(BUILD)/%.o)
BPF_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/*.bpf.c))
SKELETON    := $(BUILD)/generated/probes.skel.h

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean unit

all: $(BUILD)/nmt-bpf

# Folders with generated code or targets of their own bring their rules with them.
include $(wildcard user/*/rules.mk tests/rules.mk tests/*/rules.mk bench/rules.mk \
                   deploy/rules.mk deploy/*/rules.mk docs/demo/rules.mk)

$(BUILD)/nmt-bpf: $(BUILD)/user/main.o $(BUILD)/libnmt.a
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/libnmt.a: $(OBJECTS)
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(WARNINGS) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

$(SKELETON): $(BPF_OBJECTS)
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(BUILD)/bpf/probes.o $^
	$(BPFTOOL) gen skeleton $(BUILD)/bpf/probes.o name probes_bpf > $@

$(foreach dir,$(BUILD) $(BUILD)/sanitized,\
    $(patsubst %.c,$(dir)/%.o,$(wildcard user/probe/*.c))): $(SKELETON)

# Unit tests link the same code, built again under ASan and UBSan.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/sanitized/%,$(wildcard tests/unit/test_*.c))

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(SANITIZE) -DBUILD_DIR='"$(BUILD)"' -MD -MP -c -o $@ $<

$(BUILD)/sanitized/libnmt.a: $(OBJECTS:$(BUILD)/%=$(BUILD)/sanitized/%) \
    $(patsubst %.c,$(BUILD)/sanitized/%.o,$(wildcard tests/unit/support/*.c))
	$(RM) $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/sanitized/libnmt.a
	$(CC) $(SANITIZE) -o $@ $(filter %.o %.a,$^) $(LDLIBS) -lcmocka

unit: $(UNIT_TESTS:%=%.run)

$(UNIT_TESTS:%=%.run): %.run: %
	@G_SLICE=always-malloc timeout -v 300 $< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "$(<F):" $$(grep -E '^\[ +(PASSED|SKIPPED) +\] [0-9]|^this needs' $<.log)

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)

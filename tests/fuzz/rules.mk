# `make fuzz` runs each tests/fuzz/fuzz_NAME.c for FUZZ_SECONDS; `make fuzz/NAME` runs one. An input
# that fails is saved in $(BUILD)/fuzz, and the target reruns it when given its path.

FUZZ_SECONDS ?= 5
FUZZ_DIR     := $(BUILD)/fuzz
FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SOURCES := $(filter $(addprefix user/,allocators/% arch/% analysis/rule% analysis/%rules.c \
                    base/% snapshot/frame.c symbols/% target/%),$(SOURCES))

.PHONY: fuzz $(FUZZ_TARGETS)

fuzz: $(FUZZ_TARGETS)

$(FUZZ_DIR)/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(FUZZ_DIR)/libnmt.a: $(FUZZ_SOURCES:%.c=$(FUZZ_DIR)/%.o)
	$(RM) $@ && $(AR) qcs $@ $^

$(FUZZ_DIR)/fuzz_%: $(FUZZ_DIR)/tests/fuzz/fuzz_%.o $(FUZZ_DIR)/libnmt.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(FUZZ_TARGETS): fuzz/%: $(FUZZ_DIR)/fuzz_%
	@tests/fuzz/seeds.sh $* $(FUZZ_DIR)/corpus/$*
	@G_SLICE=always-malloc G_DEBUG=fatal-criticals $< -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	    -artifact_prefix=$(FUZZ_DIR)/$*- $(FUZZ_DIR)/corpus/$* 2>$<.log || { tail -n 60 $<.log; exit 1; }
	@echo "fuzz $*: $$(grep '^Done' $<.log)"

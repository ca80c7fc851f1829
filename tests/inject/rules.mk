# Programs for the tests of --inject.

INJECT_DIR := $(BUILD)/tests/programs/inject
INJECT_CC   = mkdir -p $(@D) && $(if $(findstring musl,$(@F)),$(MUSL_CC),$(CC)) $(PROGRAM_FLAGS) -o $@

LINKING-lazy  := -Wl,-z,lazy
LINKING-relro := -Wl,-z,relro,-z,now -fno-plt
LINKING-fixed := -no-pie -fno-pie
LINKING-musl  :=

programs: $(addprefix $(INJECT_DIR)/,waiting reloading \
    $(addprefix linked-,lazy relro fixed musl))
$(BUILD)/sanitized/tests/unit/test_inject: | $(INJECT_DIR)/waiting

$(INJECT_DIR)/linked-%: tests/inject/linked.c $(PROGRAM_HEADERS)
	$(INJECT_CC) $(LINKING-$*) $<

# Wide vectors reach the part of a signal frame that is not fixed.
$(INJECT_DIR)/waiting: tests/inject/waiting.c $(PROGRAM_HEADERS)
	$(INJECT_CC) $(if $(filter x86_64,$(ARCH)),-mavx) $< -lm -Wl,-z,now

$(INJECT_DIR)/reloading: tests/inject/reloading.c $(PROGRAM_HEADERS)
	$(INJECT_CC) $<

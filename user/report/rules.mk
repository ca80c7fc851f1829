# pprof's messages, and the HTML page that html.c embeds.

PPROF_CODE := $(BUILD)/generated/pprof.pb-c
OBJECTS    += $(BUILD)/user/report/pprof_messages.o
in_both_builds = $(foreach dir,$(BUILD) $(BUILD)/sanitized,$(dir)/user/report/$(1))

$(PPROF_CODE).c $(PPROF_CODE).h &: user/report/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(call in_both_builds,pprof.o): $(PPROF_CODE).h

$(call in_both_builds,pprof_messages.o): $(PPROF_CODE).c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# The scripts share one scope, and main.js starts them.
PAGE         := user/report/page
PAGE_SCRIPTS := $(filter-out %/main.js,$(sort $(wildcard $(PAGE)/*.js))) $(PAGE)/main.js

$(BUILD)/generated/page.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	cat $^ > $@

$(call in_both_builds,html.o): $(BUILD)/generated/page.js $(wildcard $(PAGE)/*.html $(PAGE)/*.css)
$(call in_both_builds,html.o): USER_FLAGS += -Wa,-I$(BUILD)/generated

.PHONY: lint-page

lint-all: lint-page

lint-page:
	@tsc --project $(PAGE)/jsconfig.json

.PHONY: demo

demo:
	@$(INSTALL_PACKAGES) build
	@$(MAKE) $(PARALLEL) --silent all $(BUILD)/demo/server
	@docs/demo/run.sh $(BUILD)

$(BUILD)/demo/server: docs/demo/server.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $(WARNINGS) -o $@ $<

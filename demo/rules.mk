.PHONY: demo

demo:
	@$(INSTALL_PACKAGES) build
	@$(MAKE) $(PARALLEL) --silent all $(BUILD)/demo/server
	@demo/run.sh $(BUILD)

$(BUILD)/demo/server: demo/server.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $(WARNINGS) -o $@ $<

# Static, stripped and Go builds, for the tests of what can be told without symbols or a malloc.

MEMORY_STATIC := $(patsubst %,$(BUILD)/tests/programs/%-static,heap_shapes owners touches)

programs: $(MEMORY_STATIC) $(BUILD)/tests/programs/touches-go

$(MEMORY_STATIC): $(BUILD)/tests/programs/%-static: tests/programs/%.c tests/programs/steps.h
	mkdir -p $(@D) && $(CC) $(PROGRAM_FLAGS) -static -s -o $@ $<

$(BUILD)/tests/programs/touches-go: tests/memory/touches.go
	GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=0 go build -o $@ $<

# `make bench` prints every figure of docs/performance.md. TOPICS picks some of bench/topic_*.py,
# and BENCH_FLAGS goes to bench/run.py.

BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/programs/*.c))

.PHONY: bench bench-programs

bench:
	@$(INSTALL_PACKAGES) build bench
	@$(MAKE) -s $(PARALLEL) all bench-programs
	@$(PYTHON) -B bench/run.py --build $(BUILD) $(BENCH_FLAGS) $(TOPICS)

bench-programs: $(BENCH_PROGRAMS) $(BUILD)/bench/preloads/scope.so

$(BUILD)/bench/preloads/%.so: bench/preloads/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) -shared -fPIC -o $@ $<

$(BUILD)/bench/programs/workload.o: override CFLAGS += -O2 -fomit-frame-pointer
$(BUILD)/bench/programs/replay: $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/ledger/*.c) user/base/sampling.c)
$(BUILD)/bench/programs/record: $(BUILD)/libnmt.a

$(BENCH_PROGRAMS): %: %.o
	$(CC) $(LDFLAGS) -o $@ $^ $(LDLIBS)

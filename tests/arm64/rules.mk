# `make arm64` cross-builds $(BUILD)/arm64/nmt-bpf against Debian's arm64 packages, and
# `make arm64/TARGET` makes any other target in that way.

ARM64_BUILD := $(BUILD)/arm64
ARM64_TOOL  := aarch64-linux-gnu-

.PHONY: arm64

arm64: arm64/all

arm64/%:
	@$(INSTALL_PACKAGES) build guest cross
	@root=$$(tests/guest/roots.py) && mkdir -p $(ARM64_BUILD) && \
	    sed "s|/usr/|$$root/usr/|g" $$root/usr/lib/aarch64-linux-musl/musl-gcc.specs \
	        >$(ARM64_BUILD)/musl.specs && \
	    PKG_CONFIG_SYSROOT_DIR=$$root GOARCH=arm64 CGO_ENABLED=1 \
	    PKG_CONFIG_LIBDIR=$$root/usr/lib/aarch64-linux-gnu/pkgconfig:$$root/usr/share/pkgconfig \
	    $(MAKE) $(PARALLEL) BUILD=$(ARM64_BUILD) SYSROOT=$$root AR=$(ARM64_TOOL)ar \
	    OBJCOPY=$(ARM64_TOOL)objcopy CC="$(ARM64_TOOL)gcc --sysroot=$$root" \
	    CXX="$(ARM64_TOOL)g++ --sysroot=$$root" \
	    MUSL_CC="$(ARM64_TOOL)gcc -specs $(abspath $(ARM64_BUILD))/musl.specs" $*

# Emulation is slow, so this is a choice among the end-to-end tests. TESTS names others.
ARM64_TESTS := test_attach test_counting.Glibc test_mappings.Mappings test_stacks.Stacks test_stacks.Containers \
    test_a_library_ test_harm.Fragile \
    test_minimal test_launch test_map.Map LateAttach.test_trimmable test_sampling \
    test_processes.Children test_processes.Exec Glibc.test_every_form allocators.OperatorsJemalloc \
    test_each_entry_point \
    test_jvm_frames.InTheKernel test_jvm_frames.Frames.test_interpreted \
    test_jvm_frames.Frames.test_compiled Categories.test_a_late_attach
ARM64_GUESTS := $(addprefix test-arm64/,6.1 6.12-16k)

.PHONY: test-arm64 $(ARM64_GUESTS)

test-arm64:
	@$(INSTALL_PACKAGES) test
	@$(MAKE) --no-print-directory arm64/all arm64/programs
	@$(MAKE) $(PARALLEL) --keep-going $(ARM64_GUESTS)

$(ARM64_GUESTS): test-arm64/%:
	NMT_BUILD=$(abspath $(ARM64_BUILD)) $(PYTHON) tests/e2e/run.py --on arm64-$* \
	    $(or $(TESTS),$(ARM64_TESTS))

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

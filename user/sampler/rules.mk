# The sampler is a file of its own, which user/inject/payload.c embeds. It needs clang's musttail.

SAMPLER       := $(BUILD)/generated/sampler.elf
SAMPLER_FLAGS := --target=$(ARCH)-linux-gnu -std=gnu11 -O2 -fPIE -fvisibility=hidden -ffreestanding \
                 -fno-stack-protector -fasynchronous-unwind-tables -fomit-frame-pointer \
                 -mgeneral-regs-only -Iuser -Iuser/sampler/$(ARCH) -Ibpf \
                 -idirafter $(SYSROOT)/usr/include/$(ARCH)-linux-gnu \
                 $(if $(filter aarch64,$(ARCH)),-mno-outline-atomics)
OBJECTS       := $(filter-out $(BUILD)/user/sampler/%,$(OBJECTS))

$(BUILD)/user/sampler/sampler.o: user/sampler/sampler.c
	@mkdir -p $(@D)
	$(CLANG) $(SAMPLER_FLAGS) $(WARNINGS) -MD -MP -c -o $@ $<

$(SAMPLER): $(BUILD)/user/sampler/sampler.o user/sampler/sampler.ld
	@mkdir -p $(@D)
	$(CC) -nostdlib -shared -Wl,--build-id=none,--eh-frame-hdr,--hash-style=gnu,--no-undefined \
	    -Wl,-soname,nmt-bpf-sampler -T user/sampler/sampler.ld -o $@ $<

%/user/inject/payload.o: USER_FLAGS += -Wa,-I$(BUILD)/generated
$(BUILD)/user/inject/payload.o $(BUILD)/sanitized/user/inject/payload.o: $(SAMPLER)

tidy/user/sampler/%: TIDY_FLAGS = $(SAMPLER_FLAGS)

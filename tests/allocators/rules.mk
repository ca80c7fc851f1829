# Programs and libraries with allocators in them, for the unit and end-to-end tests of finding those.

ALLOCATOR_DIR  := $(BUILD)/tests/programs/allocators
ALLOCATOR_CC    = mkdir -p $(@D) && $(CC) $(PROGRAM_FLAGS) -o $@
ALLOCATOR_CXX   = mkdir -p $(@D) && $(CXX) -std=gnu++17 -fsized-deallocation $(PROGRAM_FLAGS) -o $@
JEMALLOC_ARCHIVE = $(shell $(CC) -print-file-name=libjemalloc_pic.a)
JEMALLOC_NAMES  := malloc calloc realloc free posix_memalign aligned_alloc memalign valloc \
                   mallocx rallocx xallocx dallocx sdallocx mallctl malloc_usable_size

ALLOCATOR_FIXTURES := $(addprefix $(ALLOCATOR_DIR)/,libbump.so libbump-no-free.so prefixed-je_ \
    prefixed-_rjem_ operators-static odd odd-musl-static cgo go \
    $(if $(filter x86_64,$(ARCH)),libshapes.so libshapes-throwing.so))

# Rust is not cross-compiled.
programs: $(ALLOCATOR_FIXTURES) $(addprefix $(ALLOCATOR_DIR)/,late $(if $(SYSROOT),,aligned) \
    operators operators-jemalloc operators-tcmalloc) \
    $(addprefix $(BUILD)/tests/programs/,counting-musl many_stacks-musl)
$(BUILD)/sanitized/tests/unit/test_allocators: | $(ALLOCATOR_FIXTURES)
$(BUILD)/sanitized/tests/unit/test_probe_places: | $(filter %.so,$(ALLOCATOR_FIXTURES))

$(ALLOCATOR_DIR)/libshapes.so $(ALLOCATOR_DIR)/libshapes-throwing.so: tests/allocators/shapes.S
	$(ALLOCATOR_CC) -shared $(if $(findstring throwing,$(@F)),-DTHROWS) $<

$(ALLOCATOR_DIR)/libbump.so $(ALLOCATOR_DIR)/libbump-no-free.so: tests/allocators/libbump.c
	$(ALLOCATOR_CC) -shared -fPIC $(if $(findstring no-free,$(@F)),-DNO_FREE) $<

$(ALLOCATOR_DIR)/odd $(ALLOCATOR_DIR)/late: $(ALLOCATOR_DIR)/%: tests/allocators/%.c
	$(ALLOCATOR_CC) $<

$(ALLOCATOR_DIR)/odd-musl-static: tests/allocators/odd.c
	mkdir -p $(@D) && $(MUSL_CC) $(PROGRAM_FLAGS) -static -o $@ $<

# Debian builds jemalloc without a prefix, so we give it one.
$(ALLOCATOR_DIR)/prefixed-%: tests/allocators/prefixed.c
	@mkdir -p $(@D)
	$(OBJCOPY) -g $(foreach name,$(JEMALLOC_NAMES),--redefine-sym $(name)=$*$(name)) \
	    $(JEMALLOC_ARCHIVE) $@.a
	$(ALLOCATOR_CC) -DPREFIX=$* $< $@.a -lm && $(RM) $@.a

$(ALLOCATOR_DIR)/operators.o: tests/allocators/operators.cc
	$(ALLOCATOR_CXX) -c $<

OPERATORS_LIBS-static   := -static
OPERATORS_LIBS-jemalloc := -l:libjemalloc_pic.a
OPERATORS_LIBS-tcmalloc := -l:libtcmalloc_minimal.a -no-pie

$(addprefix $(ALLOCATOR_DIR)/operators,-static -jemalloc -tcmalloc) $(ALLOCATOR_DIR)/operators: \
    $(ALLOCATOR_DIR)/operators.o
	$(ALLOCATOR_CXX) $< $(OPERATORS_LIBS$(patsubst operators%,%,$(@F)))

$(ALLOCATOR_DIR)/aligned: tests/allocators/aligned.rs
	mkdir -p $(@D) && MAKEFLAGS= rustc -O -g -o $@ $<

$(ALLOCATOR_DIR)/cgo: tests/allocators/cgo.go
	GOCACHE=$(abspath $(BUILD))/go-cache go build -ldflags '-extldflags -static' -o $@ $<

$(ALLOCATOR_DIR)/go: tests/allocators/pure.go
	GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=0 go build -o $@ $<

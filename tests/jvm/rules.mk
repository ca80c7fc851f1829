# The Java, JNI and JVMTI programs that tests/e2e/test_jvm*.py trace. They are built once, and run
# on every JDK from 8 on. `make test-jdks` runs those tests on conda-forge's builds of five JDKs.

DEBIAN_JDK   := $(firstword $(wildcard /usr/lib/jvm/java-17-openjdk-*64) /usr/lib/jvm/java-17)
JVM_PROGRAMS := $(BUILD)/tests/programs/jvm
JNI_FLAGS    := -isystem $(DEBIAN_JDK)/include -isystem $(DEBIAN_JDK)/include/linux
JDK_VERSIONS := 8 11 17 21 25
JDK_CACHE    ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nmt-bpf/jdks

.PHONY: jvm-programs test-jdks

programs bench-programs: jvm-programs
jvm-programs: $(addprefix $(JVM_PROGRAMS)/,Steps.class libnative.so libagent.so)

$(JVM_PROGRAMS)/Steps.class: $(wildcard tests/jvm/*.java)
	$(DEBIAN_JDK)/bin/javac --release 8 -g -Xlint:all $(if $(CI),-Werror) -d $(@D) $^

$(JVM_PROGRAMS)/%.so: tests/jvm/%.c tests/programs/steps.h
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $(JNI_FLAGS) -shared -fPIC -o $@ $<

tidy/tests/jvm/%: TIDY_FLAGS += $(JNI_FLAGS)
$(BUILD)/sanitized/tests/unit/test_hotspot: | jvm-programs
$(BUILD)/sanitized/tests/unit/test_hotspot.o tidy/tests/unit/test_hotspot.c: USER_FLAGS += \
    -DDEBIAN_JDK='"$(DEBIAN_JDK)"' -DJVM_PROGRAMS='"$(JVM_PROGRAMS)"'

$(JDK_CACHE)/%/bin/java:
	@command -v micromamba >/dev/null || { echo "make test-jdks gets its JDKs with micromamba," \
	    "which is not installed. To test on JDKs that you have, name their folders in NMT_JDKS" \
	    "and run make e2e TESTS=OnJdk." >&2; exit 1; }
	micromamba create -q -y --no-deps -p $(JDK_CACHE)/$* --override-channels -c conda-forge openjdk=$*

test-jdks: all jvm-programs $(JDK_VERSIONS:%=$(JDK_CACHE)/%/bin/java)
	NMT_JDKS="$(JDK_VERSIONS:%=$(JDK_CACHE)/%)" NMT_BUILD=$(abspath $(BUILD)) \
	    $(PYTHON) tests/e2e/run.py $(JDK_VERSIONS:%=OnJdk%_)

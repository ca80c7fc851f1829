# `make static` builds one file that needs no libraries, and `make image` an OCI image of just that.

STATIC  := $(BUILD)/nmt-bpf-static
IMAGE   := $(BUILD)/nmt-bpf-image.tar
IMAGE_ARCH-x86_64  := amd64
IMAGE_ARCH-aarch64 := arm64
# libdw reads compressed debug files, and its pkg-config file lists only some of their libraries.
STATIC_LIBS = $(shell pkg-config --static --libs $(LIBRARIES)) -liberty -llzma -lbz2 -lm -pthread
# The linker warns of each function in glibc that could load a plugin; see user/static.c.
PLUGIN_WARNINGS := -e 'in statically linked applications' -e ': in function '

.PHONY: static image

static: $(STATIC)

$(BUILD)/user/static.o: | prerequisites

$(STATIC): $(BUILD)/user/main.o $(BUILD)/user/static.o $(BUILD)/libnmt.a
	$(CC) -static -s -Wl,--gc-sections $(LDFLAGS) -o $@ $^ \
	    -Wl,--start-group $(STATIC_LIBS) -Wl,--end-group 2>$@.log || { cat $@.log >&2; exit 1; }
	@grep -v $(PLUGIN_WARNINGS) $@.log >&2 || true

image: $(IMAGE)

# buildah gets a store of its own, so that the build needs no overlay mounts and leaves nothing.
$(IMAGE): deploy/Containerfile $(STATIC)
	@command -v buildah >/dev/null || { echo "Cannot build an image without buildah." >&2; exit 1; }
	work=$$(mktemp -d) && trap 'chmod -R u+w $$work; rm -r $$work' EXIT && \
	    install -D $(STATIC) $$work/context/nmt-bpf && \
	    buildah --root $$work/store --runroot $$work/run --storage-driver vfs build --quiet \
	    --isolation chroot --arch $(IMAGE_ARCH-$(ARCH)) --timestamp 0 --identity-label=false \
	    --disable-compression=false \
	    --file $< --tag oci-archive:$@:localhost/nmt-bpf:latest $$work/context

programs: $(IMAGE) $(PROGRAM_DIR)/leak-musl

.PHONY: test-manifests test-deploy

# A folder whose bin/ holds kube-apiserver and etcd.
KUBERNETES ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nmt-bpf/kubernetes

$(KUBERNETES)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "make test-manifests gets its servers with" \
	    "micromamba, which is not installed. If you have DIR/bin/kube-apiserver and etcd, pass" \
	    "KUBERNETES=DIR." >&2; exit 1; }
	micromamba create -q -y -p $(KUBERNETES) --override-channels -c conda-forge kubernetes-server etcd

test-manifests: $(KUBERNETES)/bin/kube-apiserver
	PATH="$(KUBERNETES)/bin:$$PATH" $(PYTHON) tests/e2e/slow_cluster.py

test-deploy: all $(IMAGE) $(addprefix $(PROGRAM_DIR)/,crowd pause)
	NMT_BUILD=$(abspath $(BUILD)) tests/guest/run.py 6.12 $(PYTHON) tests/e2e/slow_nodes.py

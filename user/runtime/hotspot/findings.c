#include "runtime/hotspot/findings.h"

#include "runtime/hotspot/threads.h"

#define NMT_SUMMARY 2
#define NMT_DETAIL 3
#define NMT_FOOTER 2

void findings_init(struct vm_findings *findings)
{
    *findings = (struct vm_findings){.arenas = arenas_new()};
}

void findings_clear(struct vm_findings *findings)
{
    arenas_free(findings->arenas);
}

void findings_read(struct vm_findings *findings, const struct vm *vm, struct survey *survey)
{
    findings->ranges = ranges_label(vm, survey);
    threads_label(vm, survey);
    arenas_read(findings->arenas, vm, survey);
    findings->array_classes = vm_static(vm, "ClassLoaderDataGraph::_num_array_classes", 4);
    findings->classes =
        vm_static(vm, "ClassLoaderDataGraph::_num_instance_classes", 4) + findings->array_classes;
    uint64_t level = vm_static(vm, "MemTracker::_tracking_level", 4);
    if (level == NMT_SUMMARY || level == NMT_DETAIL)
        findings->nmt_overhead = NMT_HEADER + (vm->version >= 17 ? NMT_FOOTER : 0);
}

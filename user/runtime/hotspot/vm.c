#include "runtime/hotspot/vm.h"

#include "runtime/hotspot/epoch.h"
#include "runtime/hotspot/vmstructs.h"

#include <string.h>

struct synonym {
    const char *name, *other;
};

/* What other JDKs call the same field. */
static const struct synonym renamed[] = {
    {"nmethod::_method", "CompiledMethod::_method"},
    {"nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset"},
    {"nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset"},
    {"ConstMethod::_flags", "ConstMethod::_flags._flags"},
    {"GrowableArrayBase::_len", "GenericGrowableArray::_len"},
    {"Thread::_osthread", "JavaThread::_osthread"},
    {"Thread::_stack_base", "JavaThread::_stack_base"},
    {"Thread::_stack_size", "JavaThread::_stack_size"},
    {"CardTable::_byte_map", "CardTableModRefBS::_byte_map"},
    {"CardTable::_byte_map_size", "CardTableModRefBS::_byte_map_size"},
    {"CompressedOops::_base", "CompressedOops::_narrow_oop._base"},
    {"CompressedOops::_base", "Universe::_narrow_oop._base"},
    {"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"},
    {"CompressedOops::_shift", "Universe::_narrow_oop._shift"},
};

/* Variables that only the symbol table gives. */
static const struct synonym variables[] = {
    {"ClassLoaderDataGraph::_num_array_classes", "_ZN20ClassLoaderDataGraph18_num_array_classesE"},
    {"ClassLoaderDataGraph::_num_instance_classes",
     "_ZN20ClassLoaderDataGraph21_num_instance_classesE"},
    {"ClassLoaderDataGraph::_num_instance_classes",
     "_ZN13InstanceKlass26_total_instanceKlass_countE"},
    {"ClassLoadingService::_classes_unloaded_count",
     "_ZN19ClassLoadingService23_classes_unloaded_countE"},
    {"CompileBroker::_compilation_id", "_ZN13CompileBroker15_compilation_idE"},
    {"MemTracker::_tracking_level", "_ZN10MemTracker15_tracking_levelE"},
    {"Metaspace::_class_space_list", "_ZN9Metaspace17_class_space_listE"},
    {"Metaspace::_space_list", "_ZN9Metaspace11_space_listE"},
    {"MetaspaceContext::_class_space_context",
     "_ZN9metaspace16MetaspaceContext20_class_space_contextE"},
    {"MetaspaceContext::_nonclass_space_context",
     "_ZN9metaspace16MetaspaceContext23_nonclass_space_contextE"},
    {"MetaspaceObj::_shared_metaspace_base", "_ZN12MetaspaceObj22_shared_metaspace_baseE"},
    {"MetaspaceObj::_shared_metaspace_top", "_ZN12MetaspaceObj21_shared_metaspace_topE"},
    {"NonJavaThread::_the_list", "_ZN13NonJavaThread9_the_listE"},
    {"java_lang_String::_coder_offset", "_ZN16java_lang_String12coder_offsetE"},
    {"java_lang_String::_coder_offset", "_ZN16java_lang_String13_coder_offsetE"},
    {"java_lang_String::_value_offset", "_ZN16java_lang_String12value_offsetE"},
    {"java_lang_String::_value_offset", "_ZN16java_lang_String13_value_offsetE"},
    {"java_lang_Thread::_name_offset", "_ZN16java_lang_Thread12_name_offsetE"},
    {"vtable of G1RegionsLargerThanCommitSizeMapper", "_ZTV35G1RegionsLargerThanCommitSizeMapper"},
    {"vtable of G1RegionsSmallerThanCommitSizeMapper",
     "_ZTV36G1RegionsSmallerThanCommitSizeMapper"},
    {"UseCompactObjectHeaders", "UseCompactObjectHeaders"},
    {"UseCompressedClassPointers", "UseCompressedClassPointers"},
    {"UseCompressedOops", "UseCompressedOops"},
    {"UseG1GC", "UseG1GC"},
    {"UseZGC", "UseZGC"},
    {"ZAddressHeapBase", "ZAddressHeapBase"},
    {"ZAddressMetadataMarked0", "ZAddressMetadataMarked0"},
    {"ZAddressOffsetMax", "ZAddressOffsetMax"},
    {"XAddressMetadataMarked0", "XAddressMetadataMarked0"},
    {"XAddressOffsetMax", "XAddressOffsetMax"},
};

bool vm_has(const struct vm *vm, const char *name)
{
    return g_hash_table_contains(vm->values, name);
}

uint64_t vm_value(const struct vm *vm, const char *name)
{
    const uint64_t *value = g_hash_table_lookup(vm->values, name);
    return value ? *value : 0;
}

uint64_t vm_read(const struct vm *vm, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return target_read_memory(vm->target, address, &value, size) ? value : 0;
}

uint64_t vm_field(const struct vm *vm, uint64_t object, const char *name, size_t size)
{
    const uint64_t *offset = g_hash_table_lookup(vm->values, name);
    return object && offset ? vm_read(vm, object + *offset, size) : 0;
}

uint64_t vm_static(const struct vm *vm, const char *name, size_t size)
{
    uint64_t address = vm_value(vm, name);
    return address ? vm_read(vm, address, size) : 0;
}

void vm_read_string(const struct vm *vm, uint64_t address, char *text, size_t size)
{
    if (vmstructs_read_literal(&vm->library, address, text, size))
        return;
    if (!target_read_memory(vm->target, address, text, size))
        text[0] = '\0';
    text[size - 1] = '\0';
}

static void define(struct vm *vm, const char *name, uint64_t value)
{
    if (!vm_has(vm, name))
        g_hash_table_insert(vm->values, g_strdup(name), g_memdup2(&value, sizeof(value)));
}

static void define_synonyms(struct vm *vm)
{
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
        if (vm_has(vm, renamed[i].other))
            define(vm, renamed[i].name, vm_value(vm, renamed[i].other));

    const char *names[G_N_ELEMENTS(variables)];
    struct symbol symbols[G_N_ELEMENTS(variables)];
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        names[i] = variables[i].other;
    module_find_symbols(vm->library.module, names, G_N_ELEMENTS(names), symbols);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (symbols[i].address)
            define(vm, variables[i].name, vm->library.bias + symbols[i].address);
}

/* Until JDK 9, HotSpot had version numbers of its own: JDK 8 has HotSpot 25. */
static unsigned read_version(const struct vm *vm)
{
    unsigned major = vm_static(vm, "Abstract_VM_Version::_vm_major_version", 4);
    if (vm_has(vm, "Abstract_VM_Version::_vm_security_version"))
        return major;
    return major == 25 ? 8 : 0;
}

bool vm_is_in(const struct module *module)
{
    const char *name = "gHotSpotVMStructs";
    struct symbol symbol;
    if (strcmp(module_name(module), "libjvm.so") != 0)
        return false;
    module_find_symbols(module, &name, 1, &symbol);
    return symbol.address;
}

uint64_t vm_find_heap_variable(struct target *target, const struct loaded_module *library)
{
    g_autoptr(GHashTable) values = vmstructs_read(target, library);
    const uint64_t *address =
        values ? g_hash_table_lookup(values, "Universe::_collectedHeap") : NULL;
    return address ? *address : 0;
}

struct vm *vm_open(struct target *target, const struct loaded_module *library,
                   const GPtrArray *tag_names)
{
    struct vm vm = {.target = target, .library = *library, .tag_names = tag_names};
    if (!(vm.values = vmstructs_read(target, library)))
        return NULL;
    define_synonyms(&vm);
    vm.version = read_version(&vm);
    vm.epoch_counter = epoch_find_counter(&vm);
    return g_memdup2(&vm, sizeof(vm));
}

void vm_free(struct vm *vm)
{
    g_hash_table_unref(vm->values);
    g_free(vm);
}

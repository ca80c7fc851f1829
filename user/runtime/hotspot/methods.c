#include "runtime/hotspot/methods.h"

#include "runtime/hotspot/numbers.h"

#define HAS_LINE_TABLE 1
#define MAX_LINE_TABLE (256 << 10)

/* An entry of the constant pool that holds text is a pointer to a Symbol. */
static char *read_symbol(const struct vm *vm, uint64_t symbol)
{
    uint64_t length = vm_field(vm, symbol, "Symbol::_length", 2);
    g_autofree char *text = g_malloc0(length + 1);
    if (!length ||
        !target_read_memory(vm->target, symbol + vm_value(vm, "Symbol::_body"), text, length))
        return NULL;
    return g_steal_pointer(&text);
}

static char *read_constant(const struct vm *vm, uint64_t pool, uint64_t index)
{
    if (!index || index >= vm_field(vm, pool, "ConstantPool::_length", 4))
        return NULL;
    /* JDK 8 marks some entries in the lowest bit. */
    return read_symbol(vm, vm_read(vm, pool + vm_value(vm, "ConstantPool") + index * 8, 8) & ~1ull);
}

/* The bytecodes follow the ConstMethod, and the line table follows them. */
static uint32_t read_line(const struct vm *vm, uint64_t body, uint32_t bci)
{
    uint64_t code_size = vm_field(vm, body, "ConstMethod::_code_size", 2);
    uint64_t offset = vm_value(vm, "ConstMethod") + code_size;
    uint64_t size = vm_field(vm, body, "ConstMethod::_constMethod_size", 4) * 8 - offset;
    if (bci >= code_size || !(vm_field(vm, body, "ConstMethod::_flags", 2) & HAS_LINE_TABLE))
        return 0;
    size = MIN(size, MAX_LINE_TABLE);
    g_autofree uint8_t *table = g_malloc(size);
    if (!target_read_memory(vm->target, body + offset, table, size))
        return 0;
    return numbers_find_line(&(struct numbers){table, table + size, vm->version, false}, bci);
}

/* A class and its constants point at each other, which stray memory would not. The constants of a
 * redefined class may be older than the ones that it has now. */
static uint64_t read_class(const struct vm *vm, uint64_t pool)
{
    uint64_t class = vm_field(vm, pool, "ConstantPool::_pool_holder", 8);
    uint64_t current = vm_field(vm, class, "InstanceKlass::_constants", 8);
    return vm_field(vm, current, "ConstantPool::_pool_holder", 8) == class ? class : 0;
}

struct frame *methods_name(const struct vm *vm, uint64_t method, uint32_t bci)
{
    struct frame frame = {.kind = FRAME_JAVA};
    uint64_t body = vm_field(vm, method, "Method::_constMethod", 8);
    uint64_t pool = vm_field(vm, body, "ConstMethod::_constants", 8);
    uint64_t class = read_class(vm, pool);
    g_autofree char *class_name = read_symbol(vm, vm_field(vm, class, "Klass::_name", 8));
    g_autofree char *name =
        read_constant(vm, pool, vm_field(vm, body, "ConstMethod::_name_index", 2));
    if (!class_name || !name)
        return frame_new(&frame);

    /* The name of a hidden class ends in an address, which would differ in every run. */
    char *suffix = g_strrstr(class_name, "+0x");
    if (suffix)
        *suffix = '\0';
    g_autofree char *function = g_strconcat(g_strdelimit(class_name, "/", '.'), ".", name, NULL);
    g_autofree char *file =
        read_constant(vm, pool,
                      vm_field(vm, pool, "ConstantPool::_source_file_name_index", 2)
                          ?: vm_field(vm, class, "InstanceKlass::_source_file_name_index", 2));
    frame.function = function;
    frame.file = file;
    frame.line = read_line(vm, body, bci);
    return frame_new(&frame);
}

struct frame *methods_name_interpreted(const struct vm *vm, uint64_t method, uint64_t bytecode)
{
    uint64_t body = vm_field(vm, method, "Method::_constMethod", 8);
    uint64_t code_size = vm_field(vm, body, "ConstMethod::_code_size", 2);
    if (!bytecode || !code_size)
        return methods_name(vm, method, NO_BCI);
    /* JDK 8 turns the addresses into indexes for the length of a collection. */
    uint64_t bci = bytecode < code_size ? bytecode : bytecode - body - vm_value(vm, "ConstMethod");
    return methods_name(vm, bci < code_size ? method : 0, bci);
}

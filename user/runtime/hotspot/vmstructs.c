#include "runtime/hotspot/vmstructs.h"

#include <string.h>
#include <unistd.h>

#define MAX_ENTRIES 8192 /* real tables have about a thousand */
#define MAX_STRIDE 128
#define MAX_NAME 128

/* Each table is an array of entries, and exported words say where an entry keeps what. */
enum column {
    COLUMN_ARRAY,
    COLUMN_STRIDE,
    COLUMN_NAME,
    COLUMN_VALUE,
    COLUMN_FIELD_NAME,
    COLUMN_ADDRESS, /* of a static field; NULL in the others */
    COLUMNS,
};

static const struct table {
    const char *symbols[COLUMNS];
    size_t columns, value_size;
} tables[] = {
    {{"gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
      "gHotSpotVMStructEntryTypeNameOffset", "gHotSpotVMStructEntryOffsetOffset",
      "gHotSpotVMStructEntryFieldNameOffset", "gHotSpotVMStructEntryAddressOffset"},
     COLUMNS,
     8},
    {{"gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride", "gHotSpotVMTypeEntryTypeNameOffset",
      "gHotSpotVMTypeEntrySizeOffset"},
     COLUMN_FIELD_NAME,
     8},
    {{"gHotSpotVMIntConstants", "gHotSpotVMIntConstantEntryArrayStride",
      "gHotSpotVMIntConstantEntryNameOffset", "gHotSpotVMIntConstantEntryValueOffset"},
     COLUMN_FIELD_NAME,
     4},
};

bool vmstructs_read_literal(const struct loaded_module *jvm, uint64_t address, char *text,
                            size_t size)
{
    uint64_t offset;
    if (!module_file_offset(jvm->module, address - jvm->bias, &offset))
        return false;
    ssize_t length = pread(module_fd(jvm->module), text, size, (off_t)offset);
    return length > 0 && memchr(text, 0, length);
}

static bool read_columns(struct target *target, const struct loaded_module *jvm,
                         const struct table *table, uint64_t *columns)
{
    struct symbol symbols[COLUMNS];
    module_find_symbols(jvm->module, table->symbols, table->columns, symbols);
    for (size_t i = 0; i < table->columns; i++) {
        if (!symbols[i].address ||
            !target_read_memory(target, jvm->bias + symbols[i].address, &columns[i], 8))
            return false;
        if (i > COLUMN_STRIDE && columns[i] >= columns[COLUMN_STRIDE])
            return false;
    }
    return columns[COLUMN_STRIDE] <= MAX_STRIDE;
}

static uint64_t cell(const uint8_t *entry, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, entry + offset, size);
    return value;
}

static void add_entry(GHashTable *values, const struct loaded_module *jvm,
                      const struct table *table, const uint64_t *columns, const uint8_t *entry)
{
    char name[MAX_NAME], field[MAX_NAME] = "";
    uint64_t value = cell(entry, columns[COLUMN_VALUE], table->value_size);
    if (!vmstructs_read_literal(jvm, cell(entry, columns[COLUMN_NAME], 8), name, sizeof(name)))
        return;
    if (table->columns == COLUMNS) {
        if (!vmstructs_read_literal(jvm, cell(entry, columns[COLUMN_FIELD_NAME], 8), field,
                                    sizeof(field)))
            return;
        value = cell(entry, columns[COLUMN_ADDRESS], 8) ?: value;
    }
    g_hash_table_insert(values, g_strconcat(name, *field ? "::" : "", field, NULL),
                        g_memdup2(&value, sizeof(value)));
}

static bool read_table(struct target *target, const struct loaded_module *jvm,
                       const struct table *table, GHashTable *values)
{
    uint64_t columns[COLUMNS] = {0};
    if (!read_columns(target, jvm, table, columns))
        return false;
    uint64_t stride = columns[COLUMN_STRIDE];
    for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
        uint8_t entry[MAX_STRIDE + 8] = {0};
        if (!target_read_memory(target, columns[COLUMN_ARRAY] + i * stride, entry, stride))
            return false;
        if (!cell(entry, columns[COLUMN_NAME], 8))
            return true;
        add_entry(values, jvm, table, columns, entry);
    }
    return false;
}

GHashTable *vmstructs_read(struct target *target, const struct loaded_module *jvm)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (!read_table(target, jvm, &tables[i], values))
            return NULL;
    return g_steal_pointer(&values);
}

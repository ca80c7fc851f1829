#include "allocators/catalog.h"

#include <string.h>

const struct entry_point standard_entries[] = {
    {"malloc", CALL_ALLOCATE, .size = 1},
    {"calloc", CALL_ALLOCATE, .size = 2, .count = 1},
    {"realloc", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"reallocarray", CALL_REALLOCATE, .pointer = 1, .size = 3, .count = 2},
    {"reallocf", CALL_REALLOCATE_OR_FREE, .pointer = 1, .size = 2},
    {"posix_memalign", CALL_ALLOCATE_INTO, .pointer = 1, .size = 3},
    {"aligned_alloc", CALL_ALLOCATE, .size = 2},
    {"memalign", CALL_ALLOCATE, .size = 2},
    {"valloc", CALL_ALLOCATE, .size = 1},
    {"pvalloc", CALL_ALLOCATE, .size = 1},
    {"free", CALL_FREE, .pointer = 1},
    {"cfree", CALL_FREE, .pointer = 1},
    {"free_sized", CALL_FREE, .pointer = 1},
    {"free_aligned_sized", CALL_FREE, .pointer = 1},
    /* jemalloc's, which others have adopted */
    {"mallocx", CALL_ALLOCATE, .size = 1},
    {"rallocx", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"xallocx", CALL_RESIZE, .pointer = 1, .size = 2},
    {"dallocx", CALL_FREE, .pointer = 1},
    {"sdallocx", CALL_FREE, .pointer = 1},
    {0},
};

/* The nothrow forms count as throwing: an allocator written in C can't catch what a new_handler
 * throws. */
const struct entry_point operator_entries[] = {
    {"_Znwm", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_Znam", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZnwmRKSt9nothrow_t", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZnamRKSt9nothrow_t", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZnwmSt11align_val_t", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZnamSt11align_val_t", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", CALL_ALLOCATE, .size = 1, .throws = true},
    {"_ZdlPv", CALL_FREE, .pointer = 1},
    {"_ZdaPv", CALL_FREE, .pointer = 1},
    {"_ZdlPvm", CALL_FREE, .pointer = 1},
    {"_ZdaPvm", CALL_FREE, .pointer = 1},
    {"_ZdlPvRKSt9nothrow_t", CALL_FREE, .pointer = 1},
    {"_ZdaPvRKSt9nothrow_t", CALL_FREE, .pointer = 1},
    {"_ZdlPvSt11align_val_t", CALL_FREE, .pointer = 1},
    {"_ZdaPvSt11align_val_t", CALL_FREE, .pointer = 1},
    {"_ZdlPvmSt11align_val_t", CALL_FREE, .pointer = 1},
    {"_ZdaPvmSt11align_val_t", CALL_FREE, .pointer = 1},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", CALL_FREE, .pointer = 1},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", CALL_FREE, .pointer = 1},
    {0},
};

static const struct entry_point tcmalloc_entries[] = {
    {"tc_malloc_skip_new_handler", CALL_ALLOCATE, .size = 1},
    {"tc_new", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_newarray", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_new_nothrow", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_newarray_nothrow", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_new_aligned", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_newarray_aligned", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_new_aligned_nothrow", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_newarray_aligned_nothrow", CALL_ALLOCATE, .size = 1, .throws = true},
    {"tc_delete", CALL_FREE, .pointer = 1},
    {"tc_deletearray", CALL_FREE, .pointer = 1},
    {"tc_delete_sized", CALL_FREE, .pointer = 1},
    {"tc_deletearray_sized", CALL_FREE, .pointer = 1},
    {"tc_delete_nothrow", CALL_FREE, .pointer = 1},
    {"tc_deletearray_nothrow", CALL_FREE, .pointer = 1},
    {"tc_delete_aligned", CALL_FREE, .pointer = 1},
    {"tc_deletearray_aligned", CALL_FREE, .pointer = 1},
    {"tc_delete_sized_aligned", CALL_FREE, .pointer = 1},
    {"tc_deletearray_sized_aligned", CALL_FREE, .pointer = 1},
    {"tc_delete_aligned_nothrow", CALL_FREE, .pointer = 1},
    {"tc_deletearray_aligned_nothrow", CALL_FREE, .pointer = 1},
    {0},
};

static const struct entry_point mimalloc_entries[] = {
    {"mi_zalloc", CALL_ALLOCATE, .size = 1},
    {"mi_malloc_small", CALL_ALLOCATE, .size = 1},
    {"mi_zalloc_small", CALL_ALLOCATE, .size = 1},
    {"mi_malloc_aligned", CALL_ALLOCATE, .size = 1},
    {"mi_malloc_aligned_at", CALL_ALLOCATE, .size = 1},
    {"mi_zalloc_aligned", CALL_ALLOCATE, .size = 1},
    {"mi_zalloc_aligned_at", CALL_ALLOCATE, .size = 1},
    {"mi_mallocn", CALL_ALLOCATE, .size = 2, .count = 1},
    {"mi_calloc_aligned", CALL_ALLOCATE, .size = 2, .count = 1},
    {"mi_calloc_aligned_at", CALL_ALLOCATE, .size = 2, .count = 1},
    {"mi_rezalloc", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"mi_realloc_aligned", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"mi_realloc_aligned_at", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"mi_rezalloc_aligned", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"mi_rezalloc_aligned_at", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"mi_reallocn", CALL_REALLOCATE, .pointer = 1, .size = 3, .count = 2},
    {"mi_recalloc", CALL_REALLOCATE, .pointer = 1, .size = 3, .count = 2},
    {"mi_recalloc_aligned", CALL_REALLOCATE, .pointer = 1, .size = 3, .count = 2},
    {"mi_recalloc_aligned_at", CALL_REALLOCATE, .pointer = 1, .size = 3, .count = 2},
    {"mi_heap_malloc", CALL_ALLOCATE, .size = 2},
    {"mi_heap_calloc", CALL_ALLOCATE, .size = 3, .count = 2},
    {"mi_heap_realloc", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_heap_reallocf", CALL_REALLOCATE_OR_FREE, .pointer = 2, .size = 3},
    {"mi_heap_zalloc", CALL_ALLOCATE, .size = 2},
    {"mi_heap_malloc_small", CALL_ALLOCATE, .size = 2},
    {"mi_heap_malloc_aligned", CALL_ALLOCATE, .size = 2},
    {"mi_heap_malloc_aligned_at", CALL_ALLOCATE, .size = 2},
    {"mi_heap_zalloc_aligned", CALL_ALLOCATE, .size = 2},
    {"mi_heap_zalloc_aligned_at", CALL_ALLOCATE, .size = 2},
    {"mi_heap_mallocn", CALL_ALLOCATE, .size = 3, .count = 2},
    {"mi_heap_calloc_aligned", CALL_ALLOCATE, .size = 3, .count = 2},
    {"mi_heap_calloc_aligned_at", CALL_ALLOCATE, .size = 3, .count = 2},
    {"mi_heap_rezalloc", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_heap_realloc_aligned", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_heap_realloc_aligned_at", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_heap_rezalloc_aligned", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_heap_rezalloc_aligned_at", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_heap_reallocn", CALL_REALLOCATE, .pointer = 2, .size = 4, .count = 3},
    {"mi_heap_recalloc", CALL_REALLOCATE, .pointer = 2, .size = 4, .count = 3},
    {"mi_heap_recalloc_aligned", CALL_REALLOCATE, .pointer = 2, .size = 4, .count = 3},
    {"mi_heap_recalloc_aligned_at", CALL_REALLOCATE, .pointer = 2, .size = 4, .count = 3},
    {"mi_new", CALL_ALLOCATE, .size = 1, .throws = true},
    {"mi_new_nothrow", CALL_ALLOCATE, .size = 1, .throws = true},
    {"mi_new_aligned", CALL_ALLOCATE, .size = 1, .throws = true},
    {"mi_new_aligned_nothrow", CALL_ALLOCATE, .size = 1, .throws = true},
    {"mi_new_n", CALL_ALLOCATE, .size = 2, .count = 1, .throws = true},
    {"mi_new_realloc", CALL_REALLOCATE, .pointer = 1, .size = 2, .throws = true},
    {"mi_new_reallocn", CALL_REALLOCATE, .pointer = 1, .size = 3, .count = 2, .throws = true},
    {"mi_heap_alloc_new", CALL_ALLOCATE, .size = 2, .throws = true},
    {"mi_heap_alloc_new_n", CALL_ALLOCATE, .size = 3, .count = 2, .throws = true},
    {"mi_free_size", CALL_FREE, .pointer = 1},
    {"mi_free_aligned", CALL_FREE, .pointer = 1},
    {"mi_free_size_aligned", CALL_FREE, .pointer = 1},
    /* From version 3 */
    {"mi_heap_zalloc_small", CALL_ALLOCATE, .size = 2},
    {"mi_theap_malloc", CALL_ALLOCATE, .size = 2},
    {"mi_theap_malloc_small", CALL_ALLOCATE, .size = 2},
    {"mi_theap_malloc_aligned", CALL_ALLOCATE, .size = 2},
    {"mi_theap_zalloc", CALL_ALLOCATE, .size = 2},
    {"mi_theap_zalloc_small", CALL_ALLOCATE, .size = 2},
    {"mi_theap_calloc", CALL_ALLOCATE, .size = 3, .count = 2},
    {"mi_theap_realloc", CALL_REALLOCATE, .pointer = 2, .size = 3},
    {"mi_umalloc", CALL_ALLOCATE, .size = 1},
    {"mi_umalloc_small", CALL_ALLOCATE, .size = 1},
    {"mi_umalloc_aligned", CALL_ALLOCATE, .size = 1},
    {"mi_uzalloc_small", CALL_ALLOCATE, .size = 1},
    {"mi_uzalloc_aligned", CALL_ALLOCATE, .size = 1},
    {"mi_ucalloc", CALL_ALLOCATE, .size = 2, .count = 1},
    {"mi_urealloc", CALL_REALLOCATE, .pointer = 1, .size = 2},
    {"mi_ufree", CALL_FREE, .pointer = 1},
    {"mi_free_small", CALL_FREE, .pointer = 1},
    {0},
};

/* Where a module has the markers of several, the first row wins. */
const struct known_allocator known_allocators[] = {
    {"jemalloc", "libjemalloc", {"je_", "_rjem_"}, .markers = {"mallctl", "je_malloc_default"}},
    {"glibc", .markers = {"__libc_mallinfo", "_int_malloc"}},
    {"musl", .markers = {"__dls3", "__libc_malloc_impl"}},
    {"tcmalloc", "libtcmalloc", {"tc_"}, {"tc_malloc"}, tcmalloc_entries},
    {"mimalloc", "libmimalloc", {"mi_"}, {"mi_malloc"}, mimalloc_entries},
    {0},
};

static const struct entry_point *find_in(const struct entry_point *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

const struct entry_point *catalog_find(const char *name)
{
    const struct entry_point *standard = find_in(standard_entries, name);
    return standard ? standard : find_in(operator_entries, name);
}

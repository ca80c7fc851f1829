#include "analysis/rule_file.h"

const char BUILT_IN_RULES[] =
    "[Thread]\n"
    "kind = mmap; malloc\n"
    "function = pthread_create; pthread_create@*; __pthread_create*; allocate_stack\n"
    "path = [stack]\n"

    "[Executables]\n"
    "kind = mmap\n"
    "caller = ld-linux*\n"
    "path = [vdso]; [vvar*]; [vsyscall]; [uprobes*]\n"

    "[Shared Memory]\n"
    "path = /dev/shm/*; /SYSV*; [anon_shmem:*]\n"

    "[Untraced Heap]\n"
    "path = [heap]; [anon:*malloc*]\n"

    "[Wrappers]\n"
    "module = libc.so*; libc-2.*; libpthread*; ld-linux*; ld-musl*; libc.musl*; libgcc_s*\n"
    "module = libstdc++*; libc++.so*; libc++abi*; libstd-*.so; linux-vdso*; [vdso]\n"
    "module = libjemalloc*; libtcmalloc*; libmimalloc*\n"
    "function = operator new*; strdup; strndup; xmalloc; xcalloc; xrealloc; xstrdup\n"
    "function = g_malloc*; g_try_malloc*; g_realloc*; g_try_realloc*; g_strdup*; g_strndup\n"
    "function = g_memdup*; g_slice_alloc*\n"
    "function = __rust_*alloc*; __rdl_*alloc*; __rg_*alloc*; alloc::alloc::*; alloc::raw_vec::*\n";

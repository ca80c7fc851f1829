/* The code cache: from an address in generated code to the blob that holds it. */
#pragma once

#include "runtime/hotspot/vm.h"

#define MAX_CODE_HEAPS 8

/* Stores the address of each CodeHeap, and returns how many there are. */
size_t code_heaps(const struct vm *vm, uint64_t heaps[MAX_CODE_HEAPS]);

enum blob_kind {
    BLOB_NONE, /* the address is outside the code cache */
    BLOB_FREE, /* it is inside, but holds no code now */
    BLOB_INTERPRETER,
    BLOB_METHOD,   /* an nmethod: a compiled method, or the wrapper of a native one */
    BLOB_ROUTINES, /* hand-written code that keeps a frame pointer, such as the call stub */
    BLOB_UPCALL,   /* the way from a foreign function back into Java */
    BLOB_STUB,
};

struct blob {
    enum blob_kind kind;
    uint64_t address;   /* of the CodeBlob */
    uint64_t used_flag; /* the address of a byte that is 1 until the blob is freed */
    uint64_t code_start;
    uint64_t frame_start; /* the first instruction at which the frame is whole */
    uint32_t frame_words; /* with the return address; 0 if the blob has no fixed frame */
    uint32_t compile_id;  /* of a BLOB_METHOD: never the same for two of them */
};

struct blob code_find_blob(const struct vm *vm, uint64_t pc);

/* When a method is deoptimised, the return addresses into it are replaced by its handler's. */
bool code_is_deoptimisation_handler(const struct vm *vm, const struct blob *method, uint64_t pc);

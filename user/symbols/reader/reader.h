/* The worker that reads names out of a module's files, and what it shares with the tracer. */
#pragma once

#include "symbols/debug_files.h"

#include <stdio.h>

/* Each pass answers anew for the addresses that it can improve, so a file that kills the reader in
 * one pass still gets the names of those before. */
enum pass {
    PASS_SYMBOLS,
    PASS_DEMANGLING,
    PASS_DWARF,
    PASS_COUNT,
};

struct reader_request {
    struct debug_files files;
    uint32_t passes; /* how many to run */
    bool is_go;
    uint64_t addresses[];
};

enum record_kind {
    RECORD_INLINED,  /* a frame, inlined into that of the next record */
    RECORD_FUNCTION, /* an address's outermost frame */
    RECORD_PROBLEM,  /* its text says why a file was refused */
    RECORD_PASS_END,
};

/* The reply is a series of these, each followed by its text and its file, with no terminators. */
struct record {
    uint32_t kind;
    uint32_t index; /* of the address */
    uint32_t line;
    uint16_t text_size, file_size;
};

enum {
    MAX_RECORD_TEXT = 4096
};

/* Gives up every privilege, for good, and answers on standard output. */
void reader_serve(const void *bytes, size_t size);

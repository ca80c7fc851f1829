/* The categories of NMT that we give by address or by stack. The others come from the binary. */
#pragma once

#define NMT_ARENA_CHUNK "Arena Chunk"
#define NMT_CDS "Shared class space"
#define NMT_CLASS "Class"
#define NMT_CODE "Code"
#define NMT_GC "GC"
#define NMT_INTERNAL "Internal"
#define NMT_ITSELF "Native Memory Tracking"
#define NMT_METASPACE "Metaspace"
#define NMT_OTHER "Other"
#define NMT_SAFEPOINT "Safepoint"
#define NMT_TRACING "Tracing"

/* Not NMT's: what Java code gets by calling malloc itself, through java.lang.foreign. */
#define CATEGORY_FOREIGN_CALLS "Foreign Calls"

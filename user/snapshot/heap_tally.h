/* Divides what traced blocks leave of the heaps that a runtime can walk: into untraced blocks,
 * overhead and free memory. It needs one bit for each 16 bytes of a heap that has traced blocks. */
#pragma once

#include "snapshot/layout.h"

struct heap_tally;

/* Gives each piece that is labelled as a heap or a block its struct heap. */
struct heap_tally *heap_tally_new(struct survey *survey, GArray *pieces);
void heap_tally_free(struct heap_tally *tally);

/* Each records what a site took from one piece of the heap. */
void heap_note_block(struct heap *heap, const struct block *block, const struct usage *taken);
void heap_note_pages(struct heap *heap, const struct usage *taken);

/* Walks the heaps, and empties their pieces into the categories and the summary of the process.
 * pinned has one figure for each site that was noted, and gains the free bytes that it pins. */
void heap_tally_settle(struct heap_tally *tally, struct process_snapshot *process,
                       uint64_t *pinned);

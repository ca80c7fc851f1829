/* The parts of the nmt format, and its notation for figures. */
#pragma once

#include "analysis/diff.h"
#include "base/units.h"
#include "report/format.h"

struct nmt_dialect {
    unsigned since; /* the first JDK that has it */
    const char *tag_word;
    const char *gap;        /* the line between two categories */
    bool splits_total;      /* and says that it omits small categories */
    bool tags_every_malloc; /* and puts a site's figures in two pairs of parentheses */
};

/* That of the JVM in the process; JDK 21's if it has none. */
const struct nmt_dialect *nmt_dialect_of(const struct process_snapshot *process);
/* Puts a JVM's struct category_pair in jcmd's order, ahead of ours. */
void nmt_order_categories(const struct process_snapshot *process, GArray *pairs);

struct nmt_page {
    FILE *out;
    uint64_t scale;
    bool is_diff;
    const struct nmt_dialect *dialect;
};

/* "75KB", or in a difference "75KB +1KB". At the scale of bytes there is no unit. */
struct figure nmt_size(const struct nmt_page *page, uint64_t now, uint64_t before);
/* "#1130", or in a difference "#1130 +35". */
struct figure nmt_count(const struct nmt_page *page, uint64_t now, uint64_t before);
/* Whether the figure rounds to more than 0 at the page's scale. */
bool nmt_is_visible(const struct nmt_page *page, uint64_t bytes);

void nmt_write_map(const struct nmt_page *page, const struct process_snapshot *process);
void nmt_write_sites(const struct nmt_page *page, const struct process_snapshot *before,
                     const struct process_snapshot *process, const struct report_options *options);

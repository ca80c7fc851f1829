#include "store/rates.h"

#include <math.h>

struct rate {
    double recorded, actual;
    enum verdict verdict;
};

struct rates {
    GHashTable *by_site; /* id -> struct rate */
};

struct rates *rates_new(void)
{
    struct rates *rates = g_new(struct rates, 1);
    rates->by_site = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return rates;
}

void rates_free(struct rates *rates)
{
    g_hash_table_unref(rates->by_site);
    g_free(rates);
}

static double error_of(const struct rate *rate)
{
    return fabs(rate->actual - rate->recorded);
}

static int by_falling_error(const void *left, const void *right)
{
    double a = error_of(*(struct rate *const *)left), b = error_of(*(struct rate *const *)right);
    return (a < b) - (a > b);
}

double rates_update(struct rates *rates, const GArray *sites, bool exact)
{
    g_autoptr(GPtrArray) lagging = g_ptr_array_new();
    for (guint i = 0; i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);
        struct rate *rate = g_hash_table_lookup(rates->by_site, GUINT_TO_POINTER(site->id));
        bool due = !rate || exact || i < RATES_LEADING || rate->verdict != site->verdict;
        if (!rate) {
            rate = g_new(struct rate, 1);
            g_hash_table_insert(rates->by_site, GUINT_TO_POINTER(site->id), rate);
        }
        rate->actual = site->growth_bytes_per_second;
        rate->verdict = site->verdict;
        if (due)
            rate->recorded = rate->actual;
        else if (error_of(rate) > 0)
            g_ptr_array_add(lagging, rate);
    }

    g_ptr_array_sort(lagging, by_falling_error);
    for (guint i = 0; i < MIN(lagging->len, RATES_FURTHEST); i++) {
        struct rate *rate = lagging->pdata[i];
        rate->recorded = rate->actual;
    }
    return lagging->len > RATES_FURTHEST ? error_of(lagging->pdata[RATES_FURTHEST]) : 0;
}

double rates_get(const struct rates *rates, uint32_t site_id)
{
    const struct rate *rate = g_hash_table_lookup(rates->by_site, GUINT_TO_POINTER(site_id));
    return rate->recorded;
}

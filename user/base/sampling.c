#include "base/sampling.h"

#include <math.h>

#define STANDARD_DEVIATIONS 2.0
#define MAX_MARGIN 0x1p62

double sampling_weight(uint64_t size, uint64_t sample_bytes)
{
    return sample_bytes ? -1 / expm1(-fmax((double)size, 1) / (double)sample_bytes) : 1;
}

/* A few samples say little about their own variance, and the truth can lie much further above them
 * than below. So this is the upper arm of the score interval for a count, with the bytes that one
 * sample stands for as the unit. */
uint64_t sampling_margin(uint64_t bytes, double variance)
{
    if (!bytes || !(variance >= 1))
        return 0;
    double lean = STANDARD_DEVIATIONS * variance / (double)bytes / 2;
    return (uint64_t)fmin(STANDARD_DEVIATIONS * (lean + sqrt(variance + lean * lean)), MAX_MARGIN);
}

struct figure sampling_margin_text(uint64_t bytes, double variance)
{
    struct figure figure = {""};
    uint64_t margin = sampling_margin(bytes, variance);
    if (margin)
        g_snprintf(figure.text, sizeof figure.text, " ±%.0f%%",
                   ceil(100 * (double)margin / (double)bytes));
    return figure;
}

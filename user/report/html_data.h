/* The JSON inside the HTML page, which page/report.js unpacks. It is ASCII without a "<". */
#pragma once

#include "report/options.h"
#include "snapshot/snapshot.h"

#include <stdio.h>

void html_write_data(FILE *out, const struct snapshot *snapshot,
                     const struct report_options *options);

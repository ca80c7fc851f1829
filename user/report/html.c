/* One page that needs nothing else. Its sources are in page/, and rules.mk joins them. */
#include "base/embed.h"
#include "report/format.h"
#include "report/html_data.h"

EMBED(page_head, "user/report/page/head.html");
EMBED(page_body, "user/report/page/body.html");
EMBED(page_style, "user/report/page/page.css");
EMBED(page_script, "page.js");

static char *digest_of(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

void html_write(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
    /* Should a name ever escape its quotes, the browser still runs and loads nothing for it. */
    g_autofree char *style = digest_of(page_style), *script = digest_of(page_script);
    fprintf(out,
            "%s<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'sha256-%s'; script-src 'sha256-%s'\">\n<style>%s</style>\n%s",
            page_head, style, script, page_style, page_body);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    html_write_data(out, snapshot, options);
    fprintf(out, "</script>\n<script>%s</script>\n", page_script);
}

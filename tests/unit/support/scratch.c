#include "scratch.h"

#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

int scratch_enter(void **state)
{
    *state = g_dir_make_tmp("nmt-test-XXXXXX", NULL);
    return *state ? chdir(*state) : -1;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *position)
{
    return remove(path);
}

int scratch_leave(void **state)
{
    g_autofree char *directory = *state;
    return chdir("/") || nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *path, const char *text)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (g_mkdir_with_parents(directory, 0755) ||
        !g_file_set_contents_full(path, text, -1, 0, 0644, NULL))
        g_error("cannot write %s", path);
}

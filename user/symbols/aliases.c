#include "symbols/aliases.h"

#include <glib.h>

static const char *const clone_suffixes[] = {
    "cold", "constprop", "isra", "llvm", "localalias", "lto_priv", "part", "specialized", "__uniq",
};

bool alias_is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    size_t length = strlen(name), other_length = strlen(other);
    return length != other_length ? length < other_length : strcmp(name, other) < 0;
}

void alias_drop_clone_suffix(char *name)
{
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; i < G_N_ELEMENTS(clone_suffixes); i++)
            if (strlen(clone_suffixes[i]) == length && !memcmp(dot + 1, clone_suffixes[i], length))
                *dot = '\0';
    }
}

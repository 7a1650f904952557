#include "jailctl/detach-keys.h"

#include <string.h>

/* Agents switch the terminal to the kitty or xterm keyboard protocol, which spell the key differently. */
static const char *prefix_at(const char *typed, size_t length)
{
    static const char *const spellings[] = {"\035", "\033[93;5u", "\033[27;5;93~"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (length >= strlen(spellings[i]) && memcmp(typed, spellings[i], strlen(spellings[i])) == 0)
            return spellings[i];
    return NULL;
}

bool detach_keys_feed(DetachKeys *keys, const char *typed, size_t length, GString *out)
{
    for (size_t at = 0; at < length;) {
        const char *prefix = prefix_at(typed + at, length - at);
        const char *held = g_steal_pointer(&keys->held);
        if (held && typed[at] == 'd')
            return true;
        if (held)
            g_string_append(out, held);
        else
            keys->held = prefix;
        if (!prefix)
            g_string_append_c(out, typed[at]);
        at += prefix ? strlen(prefix) : 1;
    }
    return false;
}

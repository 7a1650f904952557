#include "jaild/git/consent.h"

#define MAX_WANTED 1000

struct Consent {
    GMutex lock;
    GHashTable *states;
    GArray *wanted, *wanted_next;
};

static void wanted_clear(gpointer wanted)
{
    g_free(((WantedChange *)wanted)->path);
}

static GArray *wanted_new(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(WantedChange));
    g_array_set_clear_func(list, wanted_clear);
    return list;
}

Consent *consent_new(void)
{
    Consent *consent = g_new(Consent, 1);
    *consent = (Consent){
        .states = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), wanted_new(), wanted_new()};
    g_mutex_init(&consent->lock);
    return consent;
}

void consent_free(Consent *consent)
{
    g_hash_table_unref(consent->states);
    g_array_unref(consent->wanted);
    g_array_unref(consent->wanted_next);
    g_mutex_clear(&consent->lock);
    g_free(consent);
}

static char *key_of(const char *path, const Entry *version)
{
    return g_strdup_printf("%o %s %s", version->mode, version->mode == MODE_ABSENT ? "" : version->id, path);
}

static ConsentState state_of(const Consent *consent, const char *path, const Entry *version)
{
    g_autofree char *key = key_of(path, version);
    return GPOINTER_TO_INT(g_hash_table_lookup(consent->states, key));
}

ConsentState consent_get(Consent *consent, const char *path, const Entry *version)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&consent->lock);
    return state_of(consent, path, version);
}

void consent_set(Consent *consent, const char *path, const Entry *version, ConsentState state)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&consent->lock);
    g_hash_table_insert(consent->states, key_of(path, version), GINT_TO_POINTER(state));
}

void consent_want(Consent *consent, const char *path, const Change *change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&consent->lock);
    if (consent->wanted_next->len < MAX_WANTED)
        g_array_append_val(consent->wanted_next, ((WantedChange){g_strdup(path), *change}));
}

void consent_end_round(Consent *consent)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&consent->lock);
    g_array_unref(consent->wanted);
    consent->wanted = consent->wanted_next;
    consent->wanted_next = wanted_new();
}

GArray *consent_list_wanted(Consent *consent)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&consent->lock);
    GArray *list = wanted_new();
    for (guint i = 0; i < consent->wanted->len; i++) {
        const WantedChange *wanted = &g_array_index(consent->wanted, WantedChange, i);
        if (state_of(consent, wanted->path, &wanted->change.after) == CONSENT_UNASKED)
            g_array_append_val(list, ((WantedChange){g_strdup(wanted->path), wanted->change}));
    }
    return list;
}

/* A subscription, from `jailctl login`. A refresh token works once, so all jails share one renewal, and the
 * new tokens are on the disk before any jail uses them. The file is read for each request: that way a logout
 * or a new login reaches running jails at once. */
#include <string.h>

#include "common/text.h"
#include "jaild/secrets/oauth.h"
#include "jaild/secrets/source.h"
#include "jaild/secrets/throttle.h"
#include "jaild/secrets/value.h"

/* What all jails know about one agent's login. Kept while the daemon runs. */
typedef struct {
    GMutex lock;  /* of the rest; held during a renewal */
    char *access; /* the token that the next two are about */
    bool is_rejected;
    char *failure; /* of the latest renewal, or NULL */
    Throttle throttle;
} Shared;

G_LOCK_DEFINE_STATIC(all_shared);

static Shared *shared_of(const char *agent)
{
    static GHashTable *all_shared;
    G_LOCK(all_shared);
    if (!all_shared)
        all_shared = g_hash_table_new(g_str_hash, g_str_equal);
    Shared *shared = g_hash_table_lookup(all_shared, agent);
    if (!shared) {
        shared = g_new0(Shared, 1);
        g_mutex_init(&shared->lock);
        g_hash_table_insert(all_shared, g_strdup(agent), shared);
    }
    G_UNLOCK(all_shared);
    return shared;
}

static void follow(Shared *shared, const Tokens *tokens)
{
    value_wipe(shared->access);
    shared->access = g_strdup(tokens->access);
    shared->is_rejected = false;
    g_clear_pointer(&shared->failure, g_free);
}

static bool open_login(Source *source, const char *const *environment, GError **error)
{
    g_autoptr(Provider) provider = provider_load(source->reference, error);
    g_autoptr(Tokens) tokens = provider ? tokens_load(provider->agent, error) : NULL;
    if (!tokens)
        return false;
    source->identity =
        g_strdup_printf("the %s subscription, from `jailctl login %s`", provider->title, provider->agent);
    g_autoptr(GList) names = g_hash_table_get_keys(provider->variables);
    for (const GList *name = names; name; name = name->next) {
        const char *text = value_string_member(tokens->variables, name->data);
        g_autofree char *entry = text ? g_strconcat(name->data, "=", text, NULL) : NULL;
        if (entry)
            g_strv_builder_add(source->told, entry);
    }
    return true;
}

/* Returns the tokens that replace `stale`. */
static Tokens *renew(const Source *source, const Tokens *stale, GError **error)
{
    const char *agent = source->reference;
    g_autoptr(Provider) provider = provider_load(agent, error);
    autofd int lock = provider ? tokens_lock(agent, error) : -1;
    g_autoptr(Tokens) tokens = lock >= 0 ? tokens_load(agent, error) : NULL;
    /* A new login, or a daemon with other XDG folders, may have come first. */
    if (!tokens || strcmp(tokens->access, stale->access) != 0)
        return g_steal_pointer(&tokens);
    /* The first save finds a full disk while the refresh token is still unspent. */
    bool is_renewed =
        tokens_save(agent, tokens, error) &&
        oauth_refresh(provider, tokens, (const char *const *)source->caller->environment, error) &&
        tokens_save(agent, tokens, error);
    return is_renewed ? g_steal_pointer(&tokens) : NULL;
}

static bool should_renew(Shared *shared, const Tokens *tokens)
{
    bool is_due =
        tokens->expires && g_get_real_time() >= value_renewal_time(tokens->obtained, tokens->expires);
    if (is_due && !shared->failure)
        return true;
    return (is_due || shared->is_rejected) && throttle_take(&shared->throttle, g_get_monotonic_time());
}

static bool fetch_login(const Source *source, SecretValue *value, gint64 *expires, GError **error)
{
    Shared *shared = shared_of(source->reference);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shared->lock);
    g_autoptr(Tokens) tokens = tokens_load(source->reference, error);
    if (!tokens)
        return false;
    /* A new login does not pay for the failures of the old one. */
    if (g_strcmp0(shared->access, tokens->access) != 0) {
        shared->throttle = (Throttle){0};
        follow(shared, tokens);
    }
    if (should_renew(shared, tokens)) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Tokens) renewed = renew(source, tokens, &cause);
        g_free(shared->failure);
        shared->failure = renewed ? NULL : text_visible(cause->message);
        if (renewed)
            follow(shared, renewed);
    }
    /* A token that is only due for renewal outlives a failure. */
    if (shared->failure && (shared->is_rejected || g_get_real_time() >= tokens->expires))
        return fail(error, "%s", shared->failure);
    *value = (SecretValue){.token = g_strdup(shared->access)};
    return true;
}

static void note_login_rejected(const Source *source, const SecretValue *value)
{
    Shared *shared = shared_of(source->reference);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shared->lock);
    shared->is_rejected |= g_strcmp0(shared->access, value->token) == 0;
}

const SourceKind source_login = {
    .open = open_login, .fetch = fetch_login, .note_rejected = note_login_rejected};

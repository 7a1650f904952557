/* How one agent's maker signs a user in: a file in data/logins/. docs/secrets.md describes its keys. */
#pragma once

#include "common/base.h"

typedef struct {
    char *agent;
    char *title;
    char *authorize_url, *token_url;
    char *client_id, *scopes;
    char *redirect_host, *redirect_path;
    int *redirect_ports; /* 0: any */
    gsize redirect_port_count;
    char *paste_redirect; /* a page of the provider's that shows the code, or NULL */
    bool is_code_json, is_refresh_json;
    bool sends_state;
    GStrv account;         /* a path in the token response, or NULL */
    GHashTable *authorize; /* more parameters of the authorization URL */
    GHashTable *variables; /* a variable of the guest to its path (GStrv) in the token response */
} Provider;

/* Fails for an unknown agent, and for one that cannot be logged in to, saying what to do instead. */
Provider *provider_load(const char *agent, GError **error);
void provider_free(Provider *provider);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Provider, provider_free)

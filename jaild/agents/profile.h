/* What data/agents/NAME/profile.conf says of an agent. docs/agents.md describes the keys. */
#pragma once

#include "common/base.h"

typedef struct {
    char *name;
    char *title;
    char *package;
    char *native_package; /* or NULL */
    char *settings;       /* the path of its settings.conf */
    char *folder;         /* the agent's own on the host */
    char *usual_folder;   /* that folder in the guest, relative to the home folder */
    GStrv give, keep;     /* relative to the home folder */
    GStrv credentials;    /* variables of which the guest needs one */
    char *advice;         /* how to come by one */
    GStrv endpoints;      /* "VARIABLE=HOST[/PATH]": the caller's variable may replace that base URL */
    GStrv endpoint_keys;  /* the caller's variables whose keys go with it */
} AgentProfile;

/* Whether `command` is the name of an agent. */
bool agent_profile_exists(const char *command);

AgentProfile *agent_profile_load(const char *name, GError **error);
void agent_profile_free(AgentProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AgentProfile, agent_profile_free)

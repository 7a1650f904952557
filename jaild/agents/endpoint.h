/* A caller who sets ANTHROPIC_BASE_URL or the like has a key for that server beside it, and wants the code to
 * go there. Neither may go to the provider instead, and no credential from elsewhere may go to that server.
 */
#pragma once

#include "jaild/agents/profile.h"
#include "jaild/policy/policy.h"

/* The path of the agent's settings for this caller: the shipped file, or a copy in which the keys in
 * `environment` are for the servers that it names, the model API is allowed there, and logins are left out.
 * `usual` is the policy with the shipped file. `notices` gets a sentence for each such server. */
char *endpoint_settings(const AgentProfile *profile, const Policy *usual, const char *const *environment,
                        GPtrArray *notices, GError **error);

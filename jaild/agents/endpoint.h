/* A caller who sets ANTHROPIC_BASE_URL or the like has a key for that server, and wants the code to go there.
 * Neither may go to the provider instead. */
#pragma once

#include "jaild/agents/profile.h"

/* The path of the agent's settings for this caller: the shipped file, or a copy in which the keys are for the
 * servers that `environment` names, those servers are allowed, and logins are left out. */
char *endpoint_settings(const AgentProfile *profile, const char *const *environment, GError **error);

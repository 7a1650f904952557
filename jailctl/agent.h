/* Turns `jailctl run AGENT ARG...` into a command that the daemon can run like any other. */
#pragma once

#include "common/base.h"

/* `arguments` are those of a Run call whose "argv" starts with an agent's name. Installs the agent if need
 * be, copies the user's instructions for it, and adds its settings, its launcher and what that must know. */
bool agent_prepare_run(GVariantDict *arguments, GError **error);

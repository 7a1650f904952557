/* Installs an agent. The package is unpacked and tried in a bare jail, and never on the host. */
#pragma once

#include "jaild/agents/profile.h"

/* `jailctl run --update AGENT [VERSION]`; `words` are those two. `image` may be NULL. Returns the exit
 * status. */
int agent_install(char **words, const char *image);

/* Does the same if the agent is not installed, in a process of its own, as each can relay only one command.
 */
bool agent_install_if_missing(const AgentProfile *profile, const char *image, GError **error);

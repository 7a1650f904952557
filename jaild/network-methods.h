/* What `jailctl allow`, `revoke` and `explain` ask of the daemon. Each answers `call`. */
#pragma once

#include "jaild/launch.h"

/* They take a jail as launch_find_jail() does, and "host". To allow, also "seconds". */
void network_methods_allow(Services *services, GVariant *arguments, GDBusMethodInvocation *call);
void network_methods_revoke(Services *services, GVariant *arguments, GDBusMethodInvocation *call);

/* Takes "folder" and the members of a Question. The answer is empty if no jail runs there, and otherwise has
 * "name" and "json". */
void network_methods_explain(Services *services, GVariant *arguments, GDBusMethodInvocation *call);

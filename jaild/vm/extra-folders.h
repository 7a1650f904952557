/* Takes [files] read-only from the policy to the guard and the guest. */
#pragma once

#include "jaild/policy/policy.h"
#include "jaild/sandbox/sandbox.h"

/* Looks through each folder, and writes its rules in the jail's `folder`. Blocks. */
bool extra_folders_survey(const Policy *policy, const char *folder, GError **error);

/* Adds the folders to the guard's sandbox and arguments. Fills `fds`, which must become the guard's
 * descriptors from `first_number` on, and which the caller closes. */
bool extra_folders_give_guard(const Policy *policy, const char *folder, Sandbox *sandbox, GStrvBuilder *words,
                              int *fds, int first_number, GError **error);

/* A floating a(say): names in the share, and where the guest mounts them. */
GVariant *extra_folders_for_guest(const Policy *policy);

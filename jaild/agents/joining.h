/* The agents of a jail share its secrets and variables, and their settings add up. So a caller who joins must
 * not have a key sent where an earlier caller's base URL leads, nor the reverse.
 *
 * `had` and `brought` are the paths of the jail's and the caller's agent settings. Each may be NULL. */
#pragma once

#include "jaild/policy/policy.h"

/* Fails if the two would send the same key, or the same provider's requests, to different places. */
bool joining_check(const char *const *had, const char *const *brought, GError **error);

/* The caller's `environment`, without the keys that only other callers' agents would take from it. */
GStrv joining_environment(const Policy *policy, const char *const *brought, const char *const *environment);

/* The copy of the user's instructions and skills that an agent is given. It holds only plain files and
 * folders, and nothing that the path rules or data/agents/withheld.rules hide, under whatever name it is
 * reached. */
#pragma once

#include "common/project.h"
#include "jaild/agents/profile.h"
#include "jaild/policy/path-rules.h"

#define GIFTS_MAX_BYTES ((guint64)16 << 20)
#define GIFTS_MAX_ENTRIES 2000

/* Copies what the profile gives into a new folder in shares_given_folder(), laid out like a home folder, and
 * returns that folder's name. `notices` gets a sentence if anything is left out. */
char *gifts_gather(const AgentProfile *profile, const Project *project, const PathRules *project_rules,
                   GPtrArray *notices, GError **error);

/* Whether a folder such as node_modules is meant to stay out of git, by the ignore files as they were at the
 * jail's start. Where none of them has the name, nobody has thought about it yet, and it is. */
#pragma once

#include "common/base.h"

typedef struct PackageFolders PackageFolders;

/* `text` is from ignore_rules_to_text(). */
PackageFolders *package_folders_new(const char *text);
void package_folders_free(PackageFolders *folders);
const char *package_folders_text(const PackageFolders *folders);

/* For the folder that the first `depth` of `names` lead to, which a rule for `name` matches. */
bool package_folders_is_private(const PackageFolders *folders, const char *name, char **names, guint depth);

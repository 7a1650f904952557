/* Which paths git ignores, by a frozen copy of the ignore files. Pure: it never looks at a disk. */
#pragma once

#include "common/base.h"

typedef struct IgnoreRules IgnoreRules;

IgnoreRules *ignore_rules_new(void);
void ignore_rules_free(IgnoreRules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IgnoreRules, ignore_rules_free)

/* Adds the lines of an ignore file that lies in `folder` ("" for the top). They outrank those that the folder
 * has already, so the user's and the repository's own files come before the top's .gitignore. */
void ignore_rules_add(IgnoreRules *rules, const char *folder, const char *untrusted_text);

bool ignore_rules_match(const IgnoreRules *rules, const char *path, bool is_folder);

/* For a file, and back. */
char *ignore_rules_to_text(const IgnoreRules *rules);
IgnoreRules *ignore_rules_from_text(const char *text);

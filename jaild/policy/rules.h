/* From merged sections to the part of a policy that starts at `network`. */
#pragma once

#include "jaild/policy/section.h"

/* Checks what only the whole can show: that each section is complete, and that they agree. */
bool rules_build(Policy *policy, Sections *sections, const PolicySources *sources, GError **error);

/* Also after rules_build() has failed, or has not run. */
void rules_clear(Policy *policy);

#pragma once

#include "common/base.h"

/* Whether the way to the absolute `path` passes through `folder`, which is canonical. Each folder and link on
 * the way counts: a guest can create what is missing there, and redirect a link of its own. */
bool links_pass_through(const char *folder, const char *path);

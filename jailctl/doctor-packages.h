/* How to install what is missing on this distribution, by data/packages.conf. */
#pragma once

#include "common/base.h"

/* Words such as "run `sudo apt install bubblewrap git`", for NULL-terminated keys of that file. */
char *packages_advice(const char *const *pieces);

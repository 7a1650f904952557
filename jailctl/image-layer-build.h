/* Builds the layer that a project's settings ask for, in a bare jail. */
#pragma once

#include "common/base.h"

/* For the project of the current folder. `image` and `allow` are as from `run`'s options, and may be NULL. A
 * failure leaves the layer that there was. */
bool layer_build(const char *image, GStrv allow, bool only_if_missing, GError **error);

/* The same for `folder` and only if it is missing, on behalf of a `run`. */
bool layer_build_for_run(const char *folder, const char *image, GStrv allow, GError **error);

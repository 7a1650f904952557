/* What [image] adds to an image: a read-only filesystem that the guest lays over its root. It is kept beside
 * the images, under a name made from all that went into it. A guest wrote it, so the host never looks inside.
 */
#pragma once

#include "common/image.h"
#include "jaild/policy/policy.h"

#define IMAGE_LAYER_FORMAT 1
#define IMAGE_LAYER_FILE "layer.erofs"

/* The domain of the error for a layer that has yet to be built. */
#define IMAGE_LAYER_MISSING (image_layer_missing_quark())
GQuark image_layer_missing_quark(void);

bool image_layer_is_wanted(const Policy *policy);

/* IMAGE+KEY, for the policy's image. Fails if that image cannot take a layer. */
char *image_layer_name(const Image *image, const Policy *policy, GError **error);

/* The image for a jail under `policy`, with its layer if it has one. */
Image *image_layer_open(const Policy *policy, GError **error);

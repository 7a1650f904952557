/* The cache's folder of images, and of the layers on them: a layer is named IMAGE+KEY. Only descriptions that
 * the host wrote are read, never a filesystem. */
#pragma once

#include <json-glib/json-glib.h>

#include "common/base.h"

/* After this long, an image lacks enough security updates to say so. */
#define IMAGE_STALE_DAYS 30

/* Keeps the images from changing (LOCK_SH), or takes the right to change them (LOCK_EX), until the returned
 * descriptor is closed. Says so if it has to wait. */
int image_store_lock(int operation, GError **error);

/* The rows of `image ls`. */
JsonArray *image_store_list(void);

/* Whole days since the image was built; 0 if it does not say. */
gint64 image_store_age(const char *name);

/* Puts the folder `staging` in the place of `name` in one step, and deletes what was there. */
bool image_store_replace(const char *name, const char *staging, GError **error);

/* Deletes a folder of files, or a link but not what it leads to. It need not exist. */
bool image_store_delete(const char *path, GError **error);

/* Deletes the layers on the image `name`. */
bool image_store_delete_layers(const char *name, GError **error);

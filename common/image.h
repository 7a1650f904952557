/* A guest image: a folder that meets the boot contract of docs/images.md. */
#pragma once

#include "common/base.h"

#define IMAGE_CONTRACT 1
#define IMAGE_DEBIAN "debian"
#define IMAGE_NIXOS "nixos"

typedef struct {
    char *folder;
    char *system;     /* "Debian 13" */
    char *cmdline;    /* the image's own kernel arguments */
    char *layer_base; /* names this very root; "" if the image cannot take a layer */
    char *layer;      /* the file to lay over it, or NULL */
} Image;

/* Its place in the cache. An image that is not there may have come with the package. */
char *image_folder(const char *name);

/* NixOS if there is that image, and otherwise Debian. */
const char *image_default(void);

/* Fails, and says what to do, if the image is missing, incomplete or for another contract. */
Image *image_open(const char *name, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* A guest image: a folder that meets the boot contract of docs/images.md. */
#pragma once

#include "common/base.h"

#define IMAGE_CONTRACT 1
#define IMAGE_DEFAULT "debian"

typedef struct {
    char *folder;
    char *system;  /* "Debian 13" */
    char *cmdline; /* the image's own kernel arguments */
} Image;

char *image_folder(const char *name);

/* Fails, and says what to do, if the image is missing, incomplete or for another contract. */
Image *image_open(const char *name, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

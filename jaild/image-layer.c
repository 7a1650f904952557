#include "jaild/image-layer.h"

#include <stdlib.h>
#include <string.h>

G_DEFINE_QUARK(image_layer_missing, image_layer_missing)

bool image_layer_is_wanted(const Policy *policy)
{
    return policy->setup || (policy->packages && policy->packages[0]);
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *image_layer_name(const Image *image, const Policy *policy, GError **error)
{
    if (!image->layer_base[0]) {
        fail(error, "the image \"%s\" cannot take the packages and setup of [image]; %s", policy->image,
             strcmp(policy->image, IMAGE_DEBIAN) == 0 ? "`jailctl image build debian` makes one that can"
                                                      : "set `image = " IMAGE_DEBIAN "` in [jail]");
        return NULL;
    }
    g_auto(GStrv) packages = g_strdupv(policy->packages);
    qsort(packages, g_strv_length(packages), sizeof *packages, compare_words);
    g_autofree char *list = g_strjoinv(" ", packages);
    g_autofree char *recipe = g_strdup_printf("%d\n%s\n%s\n%s", IMAGE_LAYER_FORMAT, image->layer_base, list,
                                              policy->setup ? policy->setup : "");
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, recipe, -1);
    return g_strdup_printf("%s+%.24s", policy->image, key);
}

Image *image_layer_open(const Policy *policy, GError **error)
{
    g_autoptr(Image) image = image_open(policy->image, error);
    if (!image || !image_layer_is_wanted(policy))
        return g_steal_pointer(&image);
    g_autofree char *name = image_layer_name(image, policy, error);
    if (!name)
        return NULL;
    g_autofree char *folder = image_folder(name);
    image->layer = g_build_filename(folder, IMAGE_LAYER_FILE, NULL);
    if (access(image->layer, R_OK) == 0)
        return g_steal_pointer(&image);
    g_set_error_literal(error, IMAGE_LAYER_MISSING, 0,
                        "the layer that [image] asks for is not built; `jailctl image layer` builds it");
    return NULL;
}

#include "common/image.h"

#include <json-glib/json-glib.h>
#include <stdlib.h>

#include "common/dirs.h"

char *image_folder(const char *name)
{
    return dirs_cache("images", name, NULL);
}

static char *find_folder(const char *name)
{
    g_autofree char *own = image_folder(name);
    g_autofree char *shipped = dirs_installed("share", "agent-jail", "images", name, NULL);
    return access(own, F_OK) != 0 && access(shipped, F_OK) == 0 ? g_steal_pointer(&shipped)
                                                                : g_steal_pointer(&own);
}

const char *image_default(void)
{
    g_autofree char *folder = find_folder(IMAGE_NIXOS);
    return access(folder, F_OK) == 0 ? IMAGE_NIXOS : IMAGE_DEBIAN;
}

void image_free(Image *image)
{
    g_free(image->folder);
    g_free(image->system);
    g_free(image->cmdline);
    g_free(image->layer_base);
    g_free(image->layer);
    g_free(image);
}

static char *dup_text(JsonObject *object, const char *member)
{
    JsonNode *node = json_object_get_member(object, member);
    return g_strdup(node && json_node_get_value_type(node) == G_TYPE_STRING ? json_node_get_string(node)
                                                                            : "");
}

static bool read_description(Image *image, GError **error)
{
    static const char *const files[] = {"image.json", "kernel", "initrd", "root.erofs"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(image->folder, files[i], NULL);
        if (access(path, R_OK) != 0)
            return fail_errno(error, "%s", path);
    }
    g_autofree char *path = g_build_filename(image->folder, "image.json", NULL);
    g_autoptr(JsonParser) parser = json_parser_new();
    if (!json_parser_load_from_file(parser, path, error))
        return false;
    JsonNode *root = json_parser_get_root(parser);
    JsonObject *object = root && JSON_NODE_HOLDS_OBJECT(root) ? json_node_get_object(root) : NULL;
    JsonNode *contract = object ? json_object_get_member(object, "contract") : NULL;
    if (!contract || !JSON_NODE_HOLDS_VALUE(contract) || json_node_get_int(contract) != IMAGE_CONTRACT)
        return fail(error, "%s does not name boot contract %d", path, IMAGE_CONTRACT);
    image->system = dup_text(object, "system");
    image->cmdline = dup_text(object, "cmdline");
    image->layer_base = dup_text(object, "layer-base");
    return true;
}

Image *image_open(const char *name, GError **error)
{
    g_autoptr(Image) image = g_new0(Image, 1);
    image->folder = find_folder(name);
    g_autoptr(GError) cause = NULL;
    if (read_description(image, &cause))
        return g_steal_pointer(&image);
    fail(error,
         "the guest image \"%s\" cannot be used (%s); `jailctl image build` makes the \"" IMAGE_DEBIAN
         "\" image, or with Nix the \"" IMAGE_NIXOS "\" one",
         name, cause->message);
    return NULL;
}

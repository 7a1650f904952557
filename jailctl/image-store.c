#include "jailctl/image-store.h"

#include <string.h>
#include <sys/file.h>

#include "common/dirs.h"
#include "common/image.h"
#include "common/units.h"
#include "jailctl/cli.h"

int image_store_lock(int operation, GError **error)
{
    g_autofree char *folder = dirs_cache("images", NULL);
    if (!dirs_make(folder, error))
        return -1;
    autofd int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, operation | LOCK_NB) != 0)
        cli_say("waiting for another jailctl, which is building an image or a layer");
    if (lock < 0 || flock(lock, operation) != 0) {
        fail_errno(error, "cannot lock %s", folder);
        return -1;
    }
    return g_steal_fd(&lock);
}

/* Takes `path`. */
static GList *add_names(GList *names, char *path)
{
    g_autofree char *owned = path;
    g_autoptr(GDir) folder = g_dir_open(owned, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (name[0] != '.' && g_utf8_validate(name, -1, NULL) &&
            !g_list_find_custom(names, name, (GCompareFunc)strcmp))
            names = g_list_insert_sorted(names, g_strdup(name), (GCompareFunc)strcmp);
    return names;
}

/* An image may have come with the package. */
static GList *list_names(void)
{
    return add_names(add_names(NULL, dirs_cache("images", NULL)), dirs_data("images"));
}

static char *folder_of(const char *name)
{
    g_autoptr(Image) image = image_open(name, NULL);
    return image ? g_strdup(image->folder) : image_folder(name);
}

/* A text member of the folder's description, or NULL. */
static char *read_member(const char *name, const char *member)
{
    g_autofree char *folder = folder_of(name);
    g_autofree char *path = g_build_filename(folder, strchr(name, '+') ? "layer.json" : "image.json", NULL);
    g_autoptr(JsonParser) parser = json_parser_new();
    JsonNode *root = json_parser_load_from_file(parser, path, NULL) ? json_parser_get_root(parser) : NULL;
    JsonNode *node = root && JSON_NODE_HOLDS_OBJECT(root)
                         ? json_object_get_member(json_node_get_object(root), member)
                         : NULL;
    return node && json_node_get_value_type(node) == G_TYPE_STRING ? json_node_dup_string(node) : NULL;
}

gint64 image_store_age(const char *name)
{
    g_autofree char *text = read_member(name, "built");
    g_autoptr(GDateTime) built = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    return built ? g_date_time_difference(now, built) / G_TIME_SPAN_DAY : 0;
}

static guint64 measure(const char *name)
{
    g_autofree char *path = folder_of(name);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    guint64 bytes = 0;
    for (const char *entry; folder && (entry = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, entry, NULL);
        struct stat status;
        if (stat(file, &status) == 0)
            bytes += (guint64)status.st_size;
    }
    return bytes;
}

static const char *judge(const char *name)
{
    g_autofree char *base = g_strndup(name, strcspn(name, "+"));
    g_autoptr(Image) image = image_open(base, NULL);
    return !image ? "broken" : image_store_age(base) >= IMAGE_STALE_DAYS ? "stale" : "ready";
}

JsonArray *image_store_list(void)
{
    JsonArray *rows = json_array_new();
    GList *names = list_names();
    for (const GList *item = names; item; item = item->next) {
        const char *name = item->data;
        guint64 bytes = measure(name);
        g_autofree char *size = units_format_size(bytes);
        g_autofree char *built = read_member(name, "built");
        g_autofree char *content = read_member(name, strchr(name, '+') ? "content" : "system");
        JsonObject *row = json_object_new();
        json_object_set_string_member(row, "name", name);
        json_object_set_string_member(row, "state", judge(name));
        json_object_set_int_member(row, "bytes", (gint64)bytes);
        json_object_set_string_member(row, "size", size);
        json_object_set_string_member(row, "built", built);
        json_object_set_string_member(row, "content", content);
        json_array_add_object_element(rows, row);
    }
    g_list_free_full(names, g_free);
    return rows;
}

bool image_store_delete(const char *path, GError **error)
{
    if (unlink(path) == 0 || errno == ENOENT)
        return true;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        unlink(file);
    }
    return rmdir(path) == 0 || fail_errno(error, "cannot delete %s", path);
}

bool image_store_replace(const char *name, const char *staging, GError **error)
{
    g_autofree char *place = image_folder(name);
    g_autoptr(GDir) folder = g_dir_open(staging, 0, NULL);
    /* The content reaches the disk before the name that vouches for it. */
    for (const char *entry; folder && (entry = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(staging, entry, NULL);
        autofd int file = open(path, O_RDONLY | O_CLOEXEC);
        if (fsync(file) != 0)
            return fail_errno(error, "cannot write %s", path);
    }
    if (renameat2(AT_FDCWD, staging, AT_FDCWD, place, RENAME_EXCHANGE) != 0 && rename(staging, place) != 0)
        return fail_errno(error, "cannot put the image in %s", place);
    image_store_delete(staging, NULL);
    return true;
}

bool image_store_delete_layers(const char *name, GError **error)
{
    g_autofree char *prefix = g_strconcat(name, "+", NULL);
    GList *names = list_names();
    bool is_done = true;
    for (const GList *item = names; is_done && item; item = item->next) {
        g_autofree char *path = image_folder(item->data);
        if (g_str_has_prefix(item->data, prefix))
            is_done = image_store_delete(path, error);
    }
    g_list_free_full(names, g_free);
    return is_done;
}

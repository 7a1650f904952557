#include "jaild/actions/manifest.h"

#include <string.h>

#include "common/dirs.h"

/* The format, the time, and for each file: path, mode, digest, blob or "", and perhaps the content. */
#define RECORD_TYPE "(uxa(ayuaysmay))"

static void entry_free(gpointer data)
{
    ManifestEntry *entry = data;
    g_free(entry->blob);
    g_bytes_unref(entry->content);
    g_free(entry);
}

Manifest *manifest_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
}

ManifestEntry *manifest_add(Manifest *manifest, const char *path, unsigned mode)
{
    ManifestEntry *entry = g_new0(ManifestEntry, 1);
    entry->mode = mode;
    g_hash_table_replace(manifest, g_strdup(path), entry);
    return entry;
}

bool manifest_same_content(const ManifestEntry *first, const ManifestEntry *second)
{
    if (first->has_digest && second->has_digest)
        return memcmp(first->digest, second->digest, MANIFEST_DIGEST_BYTES) == 0;
    return first->blob && g_strcmp0(first->blob, second->blob) == 0;
}

bool manifest_differs(const ManifestEntry *before, const ManifestEntry *after)
{
    return !before || !after || before->mode != after->mode || !manifest_same_content(before, after);
}

static char *record_path(const char *project, const char *action)
{
    g_autofree char *both = g_strjoin("\n", project, action, NULL);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    return dirs_state("actions", key, NULL);
}

bool manifest_save(Manifest *manifest, const char *project, const char *action, GError **error)
{
    GVariantBuilder files = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayuaysmay)"));
    GHashTableIter all;
    g_hash_table_iter_init(&all, manifest);
    for (gpointer name, value; g_hash_table_iter_next(&all, &name, &value);) {
        const ManifestEntry *entry = value;
        g_variant_builder_add(
            &files, "(^ayu@aysm@ay)", name, entry->mode,
            g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, entry->digest, MANIFEST_DIGEST_BYTES, 1),
            entry->blob ? entry->blob : "",
            entry->content ? g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, entry->content, TRUE)
                           : NULL);
    }
    g_autoptr(GVariant) record =
        g_variant_ref_sink(g_variant_new(RECORD_TYPE, MANIFEST_FORMAT, g_get_real_time(), &files));
    g_autofree char *folder = dirs_state("actions", NULL);
    g_autofree char *path = record_path(project, action);
    return dirs_make(folder, error) &&
           g_file_set_contents_full(path, g_variant_get_data(record), (gssize)g_variant_get_size(record),
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

Manifest *manifest_load(const char *project, const char *action, gint64 *saved)
{
    g_autofree char *path = record_path(project, action);
    char *bytes = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &bytes, &length, NULL))
        return NULL;
    g_autoptr(GVariant) record = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE(RECORD_TYPE), bytes, length, FALSE, g_free, bytes));
    guint32 format = 0;
    g_autoptr(GVariantIter) files = NULL;
    g_variant_get(record, RECORD_TYPE, &format, saved, &files);
    if (format != MANIFEST_FORMAT || !g_variant_is_normal_form(record))
        return NULL;

    Manifest *manifest = manifest_new();
    for (gsize left = g_variant_iter_n_children(files); left > 0; left--) {
        const char *name = NULL;
        const char *blob = NULL;
        guint32 mode = 0;
        g_autoptr(GVariant) digest = NULL;
        g_autoptr(GVariant) content = NULL;
        g_variant_iter_next(files, "(^&ayu@ay&sm@ay)", &name, &mode, &digest, &blob, &content);
        ManifestEntry *entry = manifest_add(manifest, name, mode);
        entry->has_digest = g_variant_get_size(digest) == MANIFEST_DIGEST_BYTES;
        if (entry->has_digest)
            g_variant_store(digest, entry->digest);
        entry->blob = blob[0] ? g_strdup(blob) : NULL;
        entry->content = content ? g_variant_get_data_as_bytes(content) : NULL;
    }
    return manifest;
}

#include "jaild/guard/listing.h"

#include "jaild/guard/covers.h"
#include "jaild/guard/screen.h"
#include "jaild/guard/shadow.h"

#include <stdatomic.h>
#include <string.h>

/* For all listings together: the guest can hold one large folder open thousands of times. */
#define MAX_BYTES ((size_t)256 << 20)
static atomic_size_t bytes_in_use;

struct FolderListing {
    GArray *entries;
    size_t bytes;
};

typedef struct {
    FolderListing *listing;
    const View *view;
    const Store *store;
    dev_t device;
    bool is_shared; /* between the worktree and the shadow */
} Source;

static void entry_clear(void *entry)
{
    g_free(((ListedEntry *)entry)->name);
}

static void empty(FolderListing *listing)
{
    g_clear_pointer(&listing->entries, g_array_unref);
    bytes_in_use -= listing->bytes;
    listing->bytes = 0;
}

FolderListing *listing_new(void)
{
    return g_new0(FolderListing, 1);
}

void listing_free(FolderListing *listing)
{
    empty(listing);
    g_free(listing);
}

static int add(FolderListing *listing, const char *name, guint64 number, mode_t type)
{
    ListedEntry entry = {g_strdup(name), number, type};
    g_array_append_val(listing->entries, entry);
    size_t bytes = 2 * sizeof entry + strlen(name);
    listing->bytes += bytes;
    return atomic_fetch_add(&bytes_in_use, bytes) + bytes > MAX_BYTES ? -ENOMEM : 0;
}

static int add_if_shown(const WalkEntry *entry, void *data)
{
    const Source *source = data;
    if (screen_hides(source->store, entry->path))
        return 0;
    if (source->is_shared &&
        covers_shadowed(source->view, entry->path, path_rules_classify(source->view->rules, entry->path)) !=
            (source->store == source->view->shadow))
        return 0;
    return add(source->listing, entry->name, node_usual_number(source->store, source->device, entry->inode),
               entry->type);
}

static int add_tops(FolderListing *listing, const View *view)
{
    int result = 0;
    for (guint i = 0; result == 0 && i < view->tops->len; i++) {
        const Store *top = view->tops->pdata[i];
        FileStatus status;
        if ((result = store_status(top, top->fd, "", &status)) == 0)
            result = add(listing, top->name, node_usual_number(top, top->device, status.id.inode), S_IFDIR);
    }
    return result;
}

static int add_folder(FolderListing *listing, View *view, const Node *node)
{
    g_autoptr(NamesLock) lock = view_follow_names(view);
    g_auto(Target) folder = TARGET_INIT;
    int result = target_find(view, node, &folder);
    if (result < 0 || !folder.path || target_is_sealed(view, &folder))
        return result;
    const FileId *id = &folder.status.id;
    Source source = {listing, view, id->store, id->device, id->store == view->worktree};
    if ((result = walk_folder(id->store->fd, folder.path, add_if_shown, &source)) < 0 || !source.is_shared)
        return result;
    source.store = view->shadow;
    source.device = view->shadow->device;
    return shadow_walk(view, folder.path, add_if_shown, &source);
}

int listing_read(FolderListing *listing, View *view, const Node *node)
{
    empty(listing);
    listing->entries = g_array_new(false, false, sizeof(ListedEntry));
    g_array_set_clear_func(listing->entries, entry_clear);
    add(listing, ".", node ? node_number(node) : 1, S_IFDIR);
    add(listing, "..", 1, S_IFDIR);
    int result = node ? add_folder(listing, view, node) : add_tops(listing, view);
    if (result < 0)
        empty(listing);
    return result;
}

bool listing_is_read(const FolderListing *listing)
{
    return listing->entries != NULL;
}

const ListedEntry *listing_entry(const FolderListing *listing, guint64 position)
{
    return position < listing->entries->len ? &g_array_index(listing->entries, ListedEntry, position) : NULL;
}

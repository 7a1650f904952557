#include "jaild/guard/screen.h"

Screen *screen_new(const Store *store, const char *folder, GError **error)
{
    g_autofree char *file = g_strconcat(folder, ".rules", NULL);
    g_autoptr(PathRules) rules = path_rules_new();
    if (!path_rules_load(rules, file, error))
        return NULL;
    Screen *screen = g_new(Screen, 1);
    screen->links = hard_links_new(store, rules);
    screen->rules = g_steal_pointer(&rules);
    return screen;
}

void screen_free(Screen *screen)
{
    hard_links_free(screen->links);
    path_rules_free(screen->rules);
    g_free(screen);
}

bool screen_hides(const Store *store, const char *path)
{
    return store->screen && path_rules_is_secret(store->screen->rules, path);
}

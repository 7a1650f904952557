/* A folder of the user's that the guest may read beside the worktree, less the secrets in it. */
#pragma once

#include "jaild/guard/hard-links.h"

typedef struct Screen {
    PathRules *rules;
    HardLinks *links;
} Screen;

/* Its rules are in the file FOLDER.rules. */
Screen *screen_new(const Store *store, const char *folder, GError **error);
void screen_free(Screen *screen);

/* False in a store that has no screen. */
bool screen_hides(const Store *store, const char *path);

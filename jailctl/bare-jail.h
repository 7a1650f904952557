/* A jail that makes something for all projects. It has no project's files or settings, and no secret: only an
 * empty folder from project_staging_folder(), in which it leaves its work. */
#pragma once

#include "common/base.h"

/* Waits for the right to use `staging`, which lasts until the descriptor is closed. `activity` is what
 * another jailctl may be doing there, such as "installing Codex". */
int bare_jail_take_turn(const char *staging, const char *activity, GError **error);

/* Empties `staging`, says `announcement`, runs `argv` there, and returns its status once no guest can write
 * the folder; or -1. `allow` is added to the user's own hosts, and `image` may be NULL. It takes over the
 * standard streams. */
int bare_jail_run(const char *staging, const char *announcement, char **argv, const char *const *allow,
                  const char *image, GError **error);

/* Runs jailctl with `arguments` in `folder` (or NULL), so that this process keeps its streams and signals for
 * a jail of its own. If that fails, the error says that `what` did not start. */
bool bare_jail_delegate(const char *const *arguments, const char *folder, const char *what, GError **error);

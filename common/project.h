/* Which worktree and project a folder belongs to. */
#pragma once

#include "common/base.h"

/* All paths are canonical. */
typedef struct {
    char *folder;   /* where the command starts */
    char *worktree; /* the top of the checkout, or the folder itself where there is no git */
    char *git_dir;  /* NULL where there is no git */
    char *identity; /* the git common directory, or the worktree: what linked worktrees share */
} Project;

/* Fails for a folder that must not be shared, such as the home folder. */
Project *project_find(const char *folder, GError **error);

/* Fails if the worktree is or holds the folder of one of the host's agents, in its usual place or where
 * `environment` moves it. project_find() does this with the process's own environment. */
bool project_check_agent_folders(const Project *project, const char *const *environment, GError **error);

/* Fails, with only the cause, if no guest may see the canonical `folder`. */
bool project_check_shareable(const char *folder, GError **error);

/* Where an agent is installed before it is moved into place: the one folder of ours that a jail may have. */
char *project_staging_folder(const char *agent);
bool project_is_staging(const char *folder);

void project_free(Project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

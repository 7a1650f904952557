/* The settings that one jail runs under: the team's ceiling, the user's file, the project's file and the
 * command line, merged. docs/configuration.md is the reference. */
#pragma once

#include "jaild/policy/path-rules.h"

#define POLICY_TEAM_FILE "/etc/agent-jail/policy.conf"
#define POLICY_PROJECT_FILE ".agent-jail.conf"

typedef enum {
    ACCELERATOR_AUTO,
    ACCELERATOR_KVM,
    ACCELERATOR_EMULATION,
} Accelerator;

typedef enum {
    GATE_MODE_ASK,
    GATE_MODE_DENY,
} GateMode;

typedef struct {
    guint64 cpus;
    guint64 memory_bytes;
    guint64 disk_bytes;
    guint64 processes;
    guint64 timeout_seconds; /* 0: none */
    char *image;
    Accelerator accelerator;
    GateMode gate_mode;
    guint64 gate_timeout_seconds;
    GStrv environment;  /* NAME=VALUE, from [env] */
    PathRules *paths;   /* the shipped rules, then [files] */
    GPtrArray *notices; /* sentences for the user: what was capped, what waits for `jailctl trust` */
} Policy;

typedef struct {
    const char *team_file; /* these two need not exist */
    const char *user_file;
    const char *worktree;
    const char *project;      /* the git common directory, or the worktree where there is no git */
    const char *const *flags; /* KEY=VALUE for keys of [jail], as from --cpus; NULL-terminated, or NULL */
} PolicySources;

/* A mistake in a file is an error that starts with "FILE:LINE: "; one in a flag, with "--KEY: ". */
Policy *policy_load(const PolicySources *sources, GError **error);
void policy_free(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_free)

/* What `jailctl trust` shows. Each line is one whole setting, safe to print. */
typedef struct {
    char *file;
    GBytes *content; /* the bytes that the lines describe; NULL if there is no such file */
    bool is_trusted;
    GPtrArray *widening; /* what gives a jail more than the team's and the user's files do */
    GPtrArray *others;
} PolicyReview;

PolicyReview *policy_review_project(const PolicySources *sources, GError **error);
void policy_review_free(PolicyReview *review);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PolicyReview, policy_review_free)

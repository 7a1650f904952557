/* The plan of an undo's changes to the worktree, shared by the files that make it and carry it out. */
#pragma once

#include "jaild/journal/present.h"
#include "jaild/journal/undo.h"

/* A regular file that is to be put back, under one name or several. */
typedef struct {
    const HistoryFile *file;
    Spot *holder;       /* where its bytes are in the worktree; if NULL, they come from the journal */
    FileState held;     /* what the plan saw there */
    GPtrArray *steps;   /* one for each of its names */
    GPtrArray *leaving; /* the steps of the names that it has now and is to lose */
    bool links_back;    /* the journal has the file itself, which also has a name that is not ours */
    bool keeps_time;    /* its bytes are later ones */
    guint unplaced;     /* while it is carried out: how many names are still to be given */
    char *staged;       /* its path meanwhile */
    bool has_left;      /* and whether it gave up a name for that */
} Original;

typedef struct Step {
    UndoItem item;
    Spot *spot;
    struct Step *folder; /* or NULL */
    Original *original;  /* of a regular file */
    bool is_needed, is_chosen;
} Step;

typedef struct {
    Present *present;
    GPtrArray *steps;      /* one for each Spot, in their order */
    GHashTable *originals; /* by HistoryFile */
} Steps;

/* undo-plan.c */
Steps *steps_plan(Present *present, const UndoRequest *request);
void steps_free(Steps *steps);

/* Keeps the first obstacle. Returns whether this is that. */
bool step_block(Step *step, const char *obstacle);

static inline bool step_is_active(const Step *step)
{
    return step->is_needed && step->is_chosen && !step->item.obstacle;
}

/* Whether the right bytes are at its path already. */
bool step_has_original(const Step *step);

/* undo-apply.c */
void steps_apply(Steps *plan, JournalWriter *writer);

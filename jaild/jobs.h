/* A queue of blocking work that runs off the main thread, one job at a time and in order. */
#pragma once

#include "common/base.h"

typedef struct {
    gpointer owner, subject;
    GPtrArray *notices;
    GString *guest_moves;
    GError *error;
} Job;

typedef void (*JobStep)(Job *job);

GThreadPool *jobs_new(void);

/* `work` runs in the queue's thread, and then `done` in the main thread. */
void jobs_add(GThreadPool *jobs, JobStep work, JobStep done, gpointer owner, gpointer subject);

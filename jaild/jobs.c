#include "jaild/jobs.h"

typedef struct {
    Job job;
    JobStep work, done;
} Queued;

static gboolean finish(gpointer data)
{
    g_autofree Queued *queued = data;
    queued->done(&queued->job);
    g_ptr_array_unref(queued->job.notices);
    g_string_free(queued->job.guest_moves, TRUE);
    g_clear_error(&queued->job.error);
    return G_SOURCE_REMOVE;
}

static void run(gpointer data, gpointer unused)
{
    Queued *queued = data;
    queued->work(&queued->job);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish, queued, NULL);
}

GThreadPool *jobs_new(void)
{
    return g_thread_pool_new(run, NULL, 1, FALSE, NULL);
}

void jobs_add(GThreadPool *jobs, JobStep work, JobStep done, gpointer owner, gpointer subject)
{
    Queued queued = {
        {owner, subject, g_ptr_array_new_with_free_func(g_free), g_string_new(NULL), NULL}, work, done};
    g_thread_pool_push(jobs, g_memdup2(&queued, sizeof queued), NULL);
}

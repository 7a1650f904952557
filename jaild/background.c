#include "jaild/background.h"

typedef struct {
    void (*work)(gpointer data);
    gpointer data;
} Task;

static int running, is_closing;

static gpointer run(gpointer data)
{
    g_autofree Task *task = data;
    task->work(task->data);
    g_atomic_int_add(&running, -1);
    return NULL;
}

void background_start(const char *name, void (*work)(gpointer data), gpointer data)
{
    g_atomic_int_inc(&running);
    g_thread_unref(g_thread_new(name, run, g_memdup2(&(Task){work, data}, sizeof(Task))));
}

int background_count(void)
{
    return g_atomic_int_get(&running);
}

void background_close(void)
{
    g_atomic_int_set(&is_closing, true);
}

bool background_is_closing(void)
{
    return g_atomic_int_get(&is_closing);
}

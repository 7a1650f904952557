#include "jaild/api/call.h"

#include <string.h>

#include "jaild/api/target.h"

static void call_free(gpointer data)
{
    Call *call = data;
    g_free(call->method);
    g_free(call->path);
    g_ptr_array_unref(call->segments);
    g_datalist_clear(&call->facts);
    g_clear_pointer(&call->arguments, json_node_unref);
    g_free(call);
}

GPtrArray *calls_new(void)
{
    return g_ptr_array_new_with_free_func(call_free);
}

Call *calls_add(GPtrArray *calls, const char *method, const char *path)
{
    Call *call = g_new(Call, 1);
    *call = (Call){.method = g_strdup(method),
                   .path = g_strdup(path),
                   .segments = g_ptr_array_new_with_free_func(g_free)};
    for (const char *at = path; *(at += strspn(at, "/"));) {
        size_t length = strcspn(at, "/");
        g_ptr_array_add(call->segments, target_decode(at, length, false));
        at += length;
    }
    g_ptr_array_add(calls, call);
    return call;
}

void call_set_fact(Call *call, const char *name, const char *untrusted_value)
{
    g_datalist_set_data_full(&call->facts, name, g_strdup(untrusted_value), g_free);
}

char *call_rest(const Call *call, guint index)
{
    const char *at = call->path;
    for (guint i = 0; i < index; i++)
        at = strchrnul(at + strspn(at, "/"), '/');
    at += *at == '/';
    return target_decode(at, strlen(at), false);
}

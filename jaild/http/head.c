#include "jaild/http/head.h"

static void field_clear(gpointer data)
{
    Field *field = data;
    g_free(field->name);
    g_free(field->value);
}

Head *head_new(void)
{
    Head *head = g_new(Head, 1);
    *head = (Head){.length = HEAD_LENGTH_UNKNOWN, .fields = g_array_new(FALSE, FALSE, sizeof(Field))};
    g_array_set_clear_func(head->fields, field_clear);
    return head;
}

void head_free(Head *head)
{
    g_free(head->method);
    g_free(head->target);
    g_free(head->authority);
    g_free(head->upgrade);
    g_array_unref(head->fields);
    g_free(head);
}

static bool is_named(const Head *head, guint index, const char *name)
{
    return g_ascii_strcasecmp(head_field(head, index)->name, name) == 0;
}

void head_add(Head *head, const char *name, const char *value)
{
    Field field = {g_strdup(name), g_strdup(value)};
    g_array_append_val(head->fields, field);
}

const char *head_get(const Head *head, const char *name)
{
    for (guint i = 0; i < head->fields->len; i++)
        if (is_named(head, i, name))
            return head_field(head, i)->value;
    return NULL;
}

guint head_count(const Head *head, const char *name)
{
    guint count = 0;
    for (guint i = 0; i < head->fields->len; i++)
        count += is_named(head, i, name);
    return count;
}

void head_remove(Head *head, const char *name)
{
    for (guint i = head->fields->len; i-- > 0;)
        if (is_named(head, i, name))
            g_array_remove_index(head->fields, i);
}

void head_set(Head *head, const char *name, const char *value)
{
    g_autofree char *kept = g_strdup(value); /* it may be part of the field that goes */
    head_remove(head, name);
    head_add(head, name, kept);
}

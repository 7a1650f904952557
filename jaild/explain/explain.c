#include "jaild/explain/explain.h"

#include "common/text.h"
#include "jaild/explain/overview.h"
#include "jaild/explain/verdict.h"

void explain_set(JsonObject *row, const char *member, const char *text)
{
    g_autofree char *visible = text ? text_visible(text) : NULL;
    if (visible)
        json_object_set_string_member(row, member, visible);
    else
        json_object_set_null_member(row, member);
}

void explain_add_row(JsonArray *rows, const char *topic, const char *subject, const char *origin,
                     const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    JsonObject *row = json_object_new();
    explain_set(row, "topic", topic);
    explain_set(row, "subject", subject);
    explain_set(row, "detail", detail);
    explain_set(row, "origin", origin);
    json_array_add_object_element(rows, row);
}

static JsonObject *explain_path(const PathRules *rules, const char *path)
{
    static const char *const classes[][2] = {
        [PATH_ORDINARY] = {"ordinary", "the jail reads and writes it, live"},
        [PATH_PROTECTED] = {"protected", "the jail reads it, and cannot change it"},
        [PATH_HIDDEN] = {"hidden",
                         "the jail does not see it, and what the jail makes there stays off the host"},
    };
    PathClass class = path_rules_classify(rules, path);
    bool is_copy = path_rules_is_copied(rules, path) && !path_rules_is_secret(rules, path);
    PathRuleInfo info;
    g_autofree char *rule = path_rules_find_deciding(rules, path, &info)
                                ? g_strdup_printf("%s %s (%s)", info.word, info.pattern,
                                                  info.origin ? info.origin : ORIGIN_SURVEY)
                                : g_strdup("no rule names it");
    JsonObject *row = json_object_new();
    explain_set(row, "path", *path ? path : ".");
    explain_set(row, "class", classes[class][0]);
    explain_set(row, "detail",
                is_copy ? "the jail has a copy, and its changes stay off the host" : classes[class][1]);
    explain_set(row, "rule", rule);
    return row;
}

JsonArray *explain(const Explained *jail, const Question *question, GError **error)
{
    if (!question->url && !question->path)
        return overview_list(jail);
    JsonObject *row =
        question->url ? verdict_explain(jail, question, error) : explain_path(jail->paths, question->path);
    if (!row)
        return NULL;
    JsonArray *rows = json_array_new();
    json_array_add_object_element(rows, row);
    return rows;
}

const char *explain_gate(const Policy *policy)
{
    return policy->gate_mode == GATE_MODE_ASK ? "asks you" : "is refused, as [gate] mode = deny";
}

#include "jaild/explain/explain.h"

#include "common/text.h"
#include "jaild/explain/overview.h"
#include "jaild/explain/verdict.h"
#include "jaild/policy/read-only.h"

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

static JsonObject *path_row(const char *path, const char *class, const char *detail, const char *rule)
{
    JsonObject *row = json_object_new();
    explain_set(row, "path", path);
    explain_set(row, "class", class);
    explain_set(row, "detail", detail);
    explain_set(row, "rule", rule);
    return row;
}

static char *name_rule(const PathRules *rules, const char *path)
{
    PathRuleInfo info;
    return path_rules_find_deciding(rules, path, &info)
               ? g_strdup_printf("%s %s (%s)", info.word, info.pattern,
                                 info.origin ? info.origin : ORIGIN_SURVEY)
               : g_strdup("no rule names it");
}

static JsonObject *explain_outside(const Explained *jail, const char *path)
{
    const char *below = NULL;
    const ReadOnlyFolder *folder = read_only_find(jail->policy, path, &below);
    if (!folder)
        return path_row(path, "outside", "the jail does not see it",
                        "only the worktree and [files] read-only are shared");
    g_autoptr(PathRules) rules = read_only_rules(jail->policy);
    bool is_hidden = path_rules_is_secret(rules, below);
    g_autofree char *rule = is_hidden ? name_rule(rules, below)
                                      : g_strdup_printf("read-only %s (%s)", folder->path, folder->origin);
    return is_hidden ? path_row(path, "hidden", "the jail does not see it", rule)
                     : path_row(path, "read-only", "the jail reads it, and cannot change it", rule);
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
    g_autofree char *rule = name_rule(rules, path);
    if (path_rules_is_private(rules, path))
        return path_row(path, "private",
                        "the jail has its own, on the worktree's kept disk, and yours is untouched", rule);
    return path_row(*path ? path : ".", classes[class][0],
                    is_copy ? "the jail has a copy, and its changes stay off the host" : classes[class][1],
                    rule);
}

JsonArray *explain(const Explained *jail, const Question *question, GError **error)
{
    if (!question->url && !question->path)
        return overview_list(jail);
    JsonObject *row = question->url                        ? verdict_explain(jail, question, error)
                      : g_path_is_absolute(question->path) ? explain_outside(jail, question->path)
                                                           : explain_path(jail->paths, question->path);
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

#include "tests/unit/unit.h"

#include "common/dirs.h"
#include "tests/unit/api-requests.h"

Head *request_from_text(const char *text, GBytes **body)
{
    g_auto(GStrv) halves = g_strsplit(text, "\n\n", 2);
    g_auto(GStrv) lines = g_strsplit(halves[0], "\n", -1);
    const char *host = strchr(lines[0], ' ') + 1, *target = strchr(host, '/');
    Head *head = head_new();
    head->method = g_strndup(lines[0], (gsize)(host - 1 - lines[0]));
    head->authority = g_strndup(host, (gsize)(target - host));
    head->target = g_strdup(target);
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) field = g_strsplit(*line, ": ", 2);
        if (g_str_equal(field[0], "Upgrade"))
            head->upgrade = g_strdup(field[1]);
        else
            head_add(head, field[0], field[1]);
    }
    head->has_body = halves[1] != NULL;
    if (body)
        *body = g_bytes_new(halves[1], halves[1] ? strlen(halves[1]) : 0);
    return head;
}

const ApiRules *shipped_rules(void)
{
    static ApiRules *rules;
    if (!rules) {
        g_autofree char *folder = dirs_data("apis");
        g_autoptr(GError) error = NULL;
        if (!(rules = api_rules_load(folder, &error)))
            fail_msg("%s", error->message);
    }
    return rules;
}

Operation *classify_text(const char *api, const char *text, bool with_body)
{
    g_autoptr(GBytes) body = NULL;
    g_autoptr(Head) head = request_from_text(text, with_body ? &body : NULL);
    return operation_classify(shipped_rules(), &(ApiRequest){head->authority, 443, api, head, body});
}

void check_operations(const char *api, const OperationCase *cases, size_t count)
{
    int wrong = 0;
    for (const OperationCase *want = cases; want < cases + count; want++) {
        g_autoptr(Operation) got = classify_text(api, want->request, true);
        g_autoptr(Operation) early = classify_text(api, want->request, false);
        bool passes_early = want->effect == EFFECT_READ || want->effect == EFFECT_FORBIDDEN;
        if (got->effect == want->effect && (!want->summary || g_str_equal(got->summary, want->summary)) &&
            g_strcmp0(got->target_prefix, want->prefix) == 0 &&
            (early
                 ? passes_early && early->effect == want->effect
                 : !passes_early || strstr(want->request, "\n\n") || !g_str_has_prefix(want->request, "GET")))
            continue;
        print_error("%.300s\n  is %s, effect %d, \"%s\", prefix %s; by its head, effect %d\n", want->request,
                    got->name, got->effect, got->summary, got->target_prefix ? got->target_prefix : "none",
                    early ? (int)early->effect : -1);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

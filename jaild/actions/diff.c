#include "jaild/actions/diff.h"

#include <string.h>

#include "common/dirs.h"
#include "common/files.h"
#include "jaild/git/repo.h"

#define DIFF_SECONDS 60
#define HEADING "diff --git before/"

void diff_clear(Diff *diff)
{
    g_clear_pointer(&diff->before, g_bytes_unref);
    g_clear_pointer(&diff->after, g_bytes_unref);
    g_clear_pointer(&diff->lines, g_ptr_array_unref);
}

/* Under a number, so that neither its name nor a .gitattributes has a say in how it is shown. */
static bool write_side(const char *scratch, const char *side, guint number, GBytes *content, GError **error)
{
    g_autofree char *name = g_strdup_printf("%s/%u", side, number);
    gsize size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    return files_write(scratch, name, size ? bytes : "", (gssize)size, 0600, error);
}

/* Every line of content starts with a sign or a space, so none can pass for a heading. */
static void share_out(GString *output, Diff *diffs, guint count)
{
    g_autoptr(GPtrArray) lines = repo_records(output, '\n');
    Diff *diff = NULL;
    for (guint i = 0; i < lines->len; i++) {
        const char *line = lines->pdata[i];
        if (g_str_has_prefix(line, HEADING)) {
            guint64 number = g_ascii_strtoull(line + strlen(HEADING), NULL, 10);
            diff = number < count ? &diffs[number] : NULL;
        } else if (diff && diff->lines && (diff->lines->len > 0 || line[0] == '@')) {
            g_ptr_array_add(diff->lines, g_strdup(line));
            diff->added += line[0] == '+';
            diff->removed += line[0] == '-';
        }
    }
}

GString *diff_folders(const char *scratch, const char *option, GError **error)
{
    Sandbox *sandbox = sandbox_new(error);
    if (!sandbox)
        return NULL;
    sandbox_bind(sandbox, SANDBOX_READ, scratch, "/texts");
    sandbox_add_options(sandbox, "--chdir", "/texts", NULL);
    g_autoptr(Repo) none = repo_new("/none", repo_plain_environment(), sandbox);
    g_autoptr(ProcessResult) result = repo_run(
        none, &(GitCall){.bounds.timeout_seconds = DIFF_SECONDS},
        GIT_ARGS("diff", "--no-index", "--no-prefix", "--no-renames", option, "before", "after"), error);
    if (!result)
        return NULL;
    /* Status 1 means that they differ, but is also bubblewrap's for a failure. */
    if (result->status != (result->output->len > 0)) {
        fail(error, "git diff failed: %s", g_strstrip(result->errors->str));
        return NULL;
    }
    return g_string_new_len(result->output->str, (gssize)result->output->len);
}

bool diff_compare(Diff *diffs, guint count, const char *scratch, GError **error)
{
    bool has_work = false;
    for (guint i = 0; i < count; i++) {
        if (!diffs[i].before || !diffs[i].after)
            continue;
        if (!write_side(scratch, "before", i, diffs[i].before, error) ||
            !write_side(scratch, "after", i, diffs[i].after, error))
            return false;
        diffs[i].lines = g_ptr_array_new_with_free_func(g_free);
        has_work = true;
    }
    g_autoptr(GString) output = has_work ? diff_folders(scratch, "--text", error) : NULL;
    if (output)
        share_out(output, diffs, count);
    return output || !has_work;
}

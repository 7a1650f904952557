#include "jailctl/diff-output.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "jaild/git/refs.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"
#define STAT_NAME_WIDTH 50
#define STAT_BAR_WIDTH 20

G_GNUC_PRINTF(3, 4)
static void print_line(const DiffStyle *style, const char *colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *visible = text_visible(text);
    printf("%s%s%s\n", style->has_colour ? colour : "", visible, style->has_colour ? PLAIN : "");
}

/* As git reads it back, and with nothing invisible. */
static char *quote(const char *prefix, const char *path)
{
    g_autofree char *whole = g_strconcat(prefix, path, NULL);
    g_autofree char *visible = text_visible(whole);
    if (g_str_equal(whole, visible) && !strpbrk(whole, " \"\\"))
        return g_steal_pointer(&whole);
    g_autofree char *escaped = g_strescape(whole, NULL);
    return g_strconcat("\"", escaped, "\"", NULL);
}

static mode_t old_mode(const FileChange *change)
{
    return change->before ? change->before->then.mode : 0;
}

static mode_t new_mode(const FileChange *change)
{
    return change->after ? change->after->live.mode : 0;
}

static bool is_folder(const FileChange *change)
{
    return S_ISDIR(change->before ? old_mode(change) : new_mode(change));
}

static char *shown_path(const FileChange *change, const char *arrow)
{
    const char *path = file_change_path(change);
    g_autofree char *new = text_visible(path[0] ? path : ".");
    g_autofree char *old = change->status == 'R' ? text_visible(change->before->path) : NULL;
    return g_strconcat(old ? old : "", old ? arrow : "", new, is_folder(change) ? "/" : "", NULL);
}

/* 0 for what git cannot hold. */
static unsigned git_mode(mode_t mode)
{
    return S_ISLNK(mode) ? S_IFLNK : !S_ISREG(mode) ? 0 : mode & S_IXUSR ? S_IFREG | 0755 : S_IFREG | 0644;
}

static void print_visibly(const char *untrusted_line, size_t length)
{
    for (const char *part = untrusted_line, *end = part + length; part < end;) {
        size_t span = strcspn(part, "\t\n");
        g_autofree char *piece = g_strndup(part, span);
        g_autofree char *visible = text_visible(piece);
        fputs(visible, stdout);
        part += span;
        if (part < end)
            fputs(*part++ == '\t' ? "\t" : "\\x00", stdout);
    }
}

static void print_hunks(const GString *body, const DiffStyle *style)
{
    for (const char *line = body->str, *end; (end = memchr(line, '\n', body->str + body->len - line));
         line = end + 1) {

        const char *colour = !style->has_colour ? NULL
                             : *line == '+'     ? GREEN
                             : *line == '-'     ? RED
                             : *line == '@'     ? CYAN
                                                : NULL;

        fputs(colour ? colour : "", stdout);
        if (style->is_for_eyes)
            print_visibly(line, end - line);
        else
            fwrite(line, 1, end - line, stdout);
        puts(colour ? PLAIN : "");
    }
}

static void print_file(const FileChange *change, const DiffStyle *style)
{
    const char *from = change->before ? change->before->path : change->after->path,
               *to = file_change_path(change);
    g_autofree char *a = quote("a/", from), *b = quote("b/", to);
    unsigned old = git_mode(old_mode(change)), new = git_mode(new_mode(change));
    print_line(style, BOLD, "diff --git %s %s", a, b);
    if (!old || !new) {
        print_line(style, BOLD, "%s file mode %o", old ? "deleted" : "new", old | new);
    } else if (old != new) {
        print_line(style, BOLD, "old mode %o", old);
        print_line(style, BOLD, "new mode %o", new);
    }
    if (change->status == 'R') {
        g_autofree char *source = quote("", from), *destination = quote("", to);
        print_line(style, BOLD, "rename from %s", source);
        print_line(style, BOLD, "rename to %s", destination);
    }
    if (change->is_binary && change->body)
        print_line(style, BOLD, "index %s", change->ids);
    else if (change->is_binary)
        print_line(style, "", "Binary files %s and %s differ", old ? a : "/dev/null", new ? b : "/dev/null");
    if (!change->is_binary && change->body) {
        print_line(style, BOLD, "--- %s", old ? a : "/dev/null");
        print_line(style, BOLD, "+++ %s", new ? b : "/dev/null");
    }
    if (change->body)
        print_hunks(change->body, style);
}

static const char *status_word(int status)
{
    return status == 'A'   ? "added"
           : status == 'D' ? "deleted"
           : status == 'R' ? "renamed"
           : status == 'T' ? "replaced"
                           : "modified";
}

void diff_print_patch(const FileChange *change, const DiffStyle *style)
{
    g_autofree char *path = shown_path(change, " to ");
    const char *word = status_word(change->status);
    mode_t old = old_mode(change), new = new_mode(change);
    if (change->unseen) {
        print_line(style, YELLOW, "# %s %s, not shown: %s", word, path, change->unseen);
        return;
    }
    if (change->user_changed)
        print_line(style, YELLOW, "# %s: you have changed it since, and your changes are shown too", path);
    if (old && new && (old ^ new) & ALLPERMS && (git_mode(old) != old || git_mode(new) != new))
        print_line(style, YELLOW, "# %s: mode %04o to %04o", path, old & ALLPERMS, new &ALLPERMS);
    if (!git_mode(old) && !git_mode(new)) {
        if (!old || !new)
            print_line(style, YELLOW, "# %s %s", word, path);
    } else if (change->has_other_bytes || change->status == 'R' || git_mode(old) != git_mode(new)) {
        print_file(change, style);
    }
}

void diff_print_ref(const HistoryRef *ref, const DiffStyle *style)
{
    const char *from = ref->from ? refs_short(ref->from) : "none",
               *to = ref->to ? refs_short(ref->to) : "none";
    print_line(style, YELLOW, "# %s%s: %.*s to %.*s%s", refs_is_branch(ref->name) ? "branch " : "",
               refs_short(ref->name), refs_is_id(from) ? 12 : REFS_NAME_MAX, from,
               refs_is_id(to) ? 12 : REFS_NAME_MAX, to, ref->user_changed ? ", partly by you" : "");
}

static const char *mark(const FileChange *change)
{
    return change->user_changed ? "\t(you have changed it since)" : "";
}

void diff_print_status(const FileChange *change)
{
    g_autofree char *path = shown_path(change, "\t");
    printf("%c\t%s%s\n", change->status, path, mark(change));
}

static void print_bar(guint lines, guint most, char sign, const char *colour)
{
    guint width =
        most <= STAT_BAR_WIDTH ? lines : (guint)(((guint64)lines * STAT_BAR_WIDTH + most - 1) / most);
    g_autofree char *bar = g_strnfill(width, sign);
    printf("%s%s%s", width && colour ? colour : "", bar, width && colour ? PLAIN : "");
}

void diff_print_stat(const GArray *changes, const DiffStyle *style)
{
    guint added = 0, removed = 0, most = 0;
    glong width = 0;
    for (guint i = 0; i < changes->len; i++) {
        const FileChange *change = &g_array_index(changes, FileChange, i);
        g_autofree char *path = shown_path(change, " => ");
        width = MIN(MAX(width, g_utf8_strlen(path, -1)), STAT_NAME_WIDTH);
        most = MAX(most, change->added + change->removed);
        added += change->added;
        removed += change->removed;
    }
    for (guint i = 0; i < changes->len; i++) {
        const FileChange *change = &g_array_index(changes, FileChange, i);
        g_autofree char *path = shown_path(change, " => ");
        printf(" %s%*s | ", path, (int)MAX(width - g_utf8_strlen(path, -1), 0), "");
        if (change->added + change->removed > 0) {
            printf("%4u ", change->added + change->removed);
            print_bar(change->added, most, '+', style->has_colour ? GREEN : NULL);
            print_bar(change->removed, most, '-', style->has_colour ? RED : NULL);
        } else if (change->status == 'M' && !change->has_other_bytes && !change->unseen) {
            printf("mode %04o to %04o", old_mode(change) & ALLPERMS, new_mode(change) & ALLPERMS);
        } else {
            printf("%s%s", status_word(change->status), change->is_binary ? ", binary" : "");
        }
        puts(mark(change));
    }
    if (changes->len > 0)
        printf(" %u file%s changed, %u insertion%s(+), %u deletion%s(-)\n", changes->len,
               changes->len == 1 ? "" : "s", added, added == 1 ? "" : "s", removed, removed == 1 ? "" : "s");
}

static void set_text(JsonObject *row, const char *name, const char *untrusted_text)
{
    g_autofree char *text = !untrusted_text || g_utf8_validate(untrusted_text, -1, NULL)
                                ? g_strdup(untrusted_text)
                                : text_visible(untrusted_text);
    json_object_set_string_member(row, name, text);
}

static void set_mode(JsonObject *row, const char *name, mode_t mode)
{
    g_autofree char *text = mode ? g_strdup_printf("%06o", mode) : NULL;
    set_text(row, name, text);
}

JsonObject *diff_change_to_json(const FileChange *change)
{
    JsonObject *row = json_object_new();
    set_text(row, "change", status_word(change->status));
    set_text(row, "path", file_change_path(change));
    set_text(row, "from", change->status == 'R' ? change->before->path : NULL);
    set_mode(row, "old_mode", old_mode(change));
    set_mode(row, "new_mode", new_mode(change));
    json_object_set_int_member(row, "added", change->added);
    json_object_set_int_member(row, "removed", change->removed);
    json_object_set_boolean_member(row, "binary", change->is_binary);
    json_object_set_boolean_member(row, "user_changed", change->user_changed);
    set_text(row, "not_shown", change->unseen);
    return row;
}

JsonObject *diff_ref_to_json(const HistoryRef *ref)
{
    JsonObject *row = json_object_new();
    set_text(row, "change", "ref");
    set_text(row, "ref", ref->name);
    set_text(row, "from", ref->from);
    set_text(row, "to", ref->to);
    json_object_set_boolean_member(row, "user_changed", ref->user_changed);
    return row;
}

#include "jaild/journal/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/escaped-words.h"

#define END "."

enum {
    KIND,
    TIME,
    PATH,
    MODE,
    INODE,
    BIRTH,
    SIZE,
    MODIFIED,
    FLAGS,
    CONTENT,
    TARGET,
    FILE_WORDS
};
enum {
    FROM = PATH + 1,
    TO,
    REF_WORDS
};

static const char *const kind_words[] = {"before", "after", "ref"};

void record_clear(Record *record)
{
    g_free(record->path);
    g_free(record->content);
    g_free(record->target);
    g_free(record->from);
    g_free(record->to);
    *record = (Record){0};
}

char *record_format(const Record *record)
{
    const FileState *state = &record->state;
    GString *line = g_string_sized_new(256);
    g_string_printf(line, "\n%s %" G_GINT64_FORMAT, kind_words[record->kind], record->time);
    escaped_words_add(line, record->path);
    if (record->kind != RECORD_REF)
        g_string_append_printf(
            line,
            " %o %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %x",
            state->mode, state->inode, state->birth, state->size, state->modified, record->flags);
    escaped_words_add(line, record->kind == RECORD_REF ? record->from : record->content);
    escaped_words_add(line, record->kind == RECORD_REF ? record->to : record->target);
    return g_string_free(g_string_append(line, " " END "\n"), FALSE);
}

static bool stays_beneath(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++)
        if (!**name || g_str_equal(*name, ".") || g_str_equal(*name, ".."))
            return false;
    return true;
}

static char *unless_empty(const char *word)
{
    return *word ? g_strdup(word) : NULL;
}

bool record_parse(const char *untrusted_line, Record *record)
{
    g_auto(GStrv) words = escaped_words_split(untrusted_line);
    guint count = words ? g_strv_length(words) : 0;
    RecordKind kind = 0;
    while (count > 0 && kind < G_N_ELEMENTS(kind_words) && !g_str_equal(words[KIND], kind_words[kind]))
        kind++;
    if (kind == G_N_ELEMENTS(kind_words) || count != 1U + (kind == RECORD_REF ? REF_WORDS : FILE_WORDS) ||
        !g_str_equal(words[count - 1], END) || !stays_beneath(words[PATH]) ||
        (kind != RECORD_REF && strpbrk(words[CONTENT], "/.")))
        return false;

    *record = (Record){kind, g_ascii_strtoll(words[TIME], NULL, 10), .path = g_strdup(words[PATH])};
    if (kind == RECORD_REF) {
        record->from = unless_empty(words[FROM]);
        record->to = unless_empty(words[TO]);
        return true;
    }
    record->state =
        (FileState){(mode_t)g_ascii_strtoull(words[MODE], NULL, 8), g_ascii_strtoull(words[INODE], NULL, 10),
                    g_ascii_strtoll(words[BIRTH], NULL, 10), g_ascii_strtoll(words[SIZE], NULL, 10),
                    g_ascii_strtoll(words[MODIFIED], NULL, 10)};
    record->flags = (RecordFlags)g_ascii_strtoull(words[FLAGS], NULL, 16);
    record->content = unless_empty(words[CONTENT]);
    record->target = unless_empty(words[TARGET]);
    return true;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

bool record_read_all(const char *log, gint64 *offset, RecordVisitor visit, gpointer data, GError **error)
{
    g_autoptr(FILE) file = fopen(log, "re");
    if (!file || fseeko(file, *offset, SEEK_SET) != 0)
        return fail_errno(error, "cannot read the journal %s", log);
    g_autofree char *line = NULL;
    size_t size = 0;
    /* A last line without its end is still being written. */
    for (ssize_t length; (length = getline(&line, &size, file)) > 0 && line[length - 1] == '\n';) {
        *offset += length;
        line[length - 1] = '\0';
        g_auto(Record) record = {0};
        if (length > 1 && record_parse(line, &record))
            visit(&record, data);
    }
    return !ferror(file) || fail_errno(error, "cannot read the journal %s", log);
}

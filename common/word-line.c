#include "common/word-line.h"

#include <stdio.h>
#include <string.h>

#include "common/escaped-words.h"
#include "common/io.h"

#define ROW_MAX (32 << 10)

struct WordLine {
    FILE *input;
    GMutex lock;
    char row[ROW_MAX];
};

WordLine *word_line_new(int fd)
{
    WordLine *line = g_new0(WordLine, 1);
    g_mutex_init(&line->lock);
    if (!(line->input = fdopen(fd, "r")))
        g_error("cannot read from a socket: %s", g_strerror(errno));
    return line;
}

void word_line_free(WordLine *line)
{
    if (!line)
        return;
    fclose(line->input);
    g_mutex_clear(&line->lock);
    g_free(line);
}

int word_line_fd(const WordLine *line)
{
    return fileno(line->input);
}

void word_line_add_row(GString *message, const char *first, ...)
{
    va_list words;
    va_start(words, first);
    for (const char *word = first; word; word = va_arg(words, const char *))
        escaped_words_add(message, word);
    va_end(words);
    g_string_append_c(message, '\n');
}

bool word_line_send(WordLine *line, const GString *message)
{
    g_autofree char *ended = g_strconcat(message->str, "\n", NULL);
    return io_write_all(word_line_fd(line), ended, message->len + 1);
}

GPtrArray *word_line_receive(WordLine *line, size_t limit)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (size_t total = 0; fgets(line->row, ROW_MAX, line->input);) {
        size_t length = strcspn(line->row, "\n");
        if (!line->row[length] || (total += length) > limit)
            return NULL;
        if (length == 0)
            return g_steal_pointer(&rows);
        line->row[length] = '\0';
        GStrv words = escaped_words_split(line->row);
        if (!words)
            return NULL;
        g_ptr_array_add(rows, words);
    }
    return NULL;
}

GPtrArray *word_line_call(WordLine *line, const GString *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    return word_line_send(line, request) ? word_line_receive(line, G_MAXSIZE) : NULL;
}

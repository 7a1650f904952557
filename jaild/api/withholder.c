#include "jaild/api/withholder.h"

#include <string.h>

#define MAX_NAME_BYTES 80

typedef enum {
    COVER_NONE,
    COVER_STRING,
    COVER_ALL
} Cover;

struct Withholder {
    GHashTable *covers; /* folded name to Cover */
    enum {
        STREAM_NEW,
        STREAM_JSON,
        STREAM_OTHER
    } stream;
    bool in_string, escaped, masking;
    char name[MAX_NAME_BYTES + 1]; /* the latest string, folded */
    size_t name_length;
    guint8 previous;   /* the latest byte outside strings that is not blank */
    Cover cover;       /* of the value that comes next */
    guint64 depth;     /* within a value that is covered whole */
    guint64 is_object; /* a bit for each of those levels */
};

static void fold(char *name, size_t *length, char byte)
{
    if (byte != '-' && byte != '_' && *length < MAX_NAME_BYTES)
        name[(*length)++] = g_ascii_tolower(byte);
    name[*length] = '\0';
}

Withholder *withholder_new(const char *const *names)
{
    Withholder *withholder = g_new0(Withholder, 1);
    withholder->covers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *names; names++) {
        char name[MAX_NAME_BYTES + 1] = "";
        size_t length = 0;
        for (const char *at = *names; *at; at++)
            fold(name, &length, *at);
        bool whole = g_str_has_suffix(name, ".*");
        g_hash_table_insert(withholder->covers, g_strndup(name, length - (whole ? 2 : 0)),
                            GINT_TO_POINTER(whole ? COVER_ALL : COVER_STRING));
    }
    return withholder;
}

void withholder_free(Withholder *withholder)
{
    g_hash_table_unref(withholder->covers);
    g_free(withholder);
}

static void take_in_string(Withholder *self, guint8 *byte)
{
    if (*byte == '"' && !self->escaped) {
        self->in_string = false;
        return;
    }
    self->escaped = *byte == '\\' && !self->escaped;
    if (self->masking)
        *byte = '*';
    else
        fold(self->name, &self->name_length, (char)*byte);
}

static void take_between_strings(Withholder *self, guint8 byte)
{
    Cover cover = self->cover;
    self->cover = COVER_NONE;
    guint64 level = self->depth < 64 ? G_GUINT64_CONSTANT(1) << self->depth : 0;
    if (byte == '"') {
        bool is_name = (self->is_object & level) && self->previous != ':';
        self->in_string = true;
        self->masking = self->depth ? !is_name : cover != COVER_NONE;
        self->name_length = 0;
        self->name[0] = '\0';
    } else if (byte == ':' && self->previous == '"') {
        self->cover = GPOINTER_TO_INT(g_hash_table_lookup(self->covers, self->name));
    } else if ((byte == '{' || byte == '[') && (self->depth || cover == COVER_ALL)) {
        self->depth++;
        self->is_object = byte == '{' ? self->is_object | level << 1 : self->is_object & ~(level << 1);
    } else if ((byte == '}' || byte == ']') && self->depth) {
        self->depth--;
    }
    self->previous = byte;
}

void withholder_apply(Withholder *withholder, guint8 *bytes, size_t length)
{
    for (size_t i = 0; i < length && withholder->stream != STREAM_OTHER; i++) {
        guint8 byte = bytes[i];
        if (withholder->in_string)
            take_in_string(withholder, &bytes[i]);
        else if (g_ascii_isspace(byte))
            continue;
        else if (withholder->stream == STREAM_JSON)
            take_between_strings(withholder, byte);
        else if (byte != 0xef && byte != 0xbb && byte != 0xbf) /* a byte order mark */
            withholder->stream = byte == '{' || byte == '[' ? STREAM_JSON : STREAM_OTHER;
    }
}

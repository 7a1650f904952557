#include "jaild/policy/config-file.h"

#include <string.h>
#include <sys/stat.h>

#include "jaild/policy/config-value.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_FILE_BYTES = 1024 * 1024,
    MAX_NAME_BYTES = 280 /* room for [host NAME:PORT] */,
};

typedef struct {
    GPtrArray *entries;
    GHashTable *sections; /* name to ConfigEntry */
    GHashTable *keys;     /* of the current section */
    const char *section;
    int line;
} Parser;

bool config_file_read(const char *path, ConfigLinks links, GBytes **content, GError **error)
{
    *content = NULL;
    struct stat status;
    if (lstat(path, &status) != 0 && errno == ENOENT)
        return true;

    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    autofd int fd = open(path, links == CONFIG_REFUSE_LINK ? flags | O_NOFOLLOW : flags);
    if (fd < 0 && errno == ELOOP && links == CONFIG_REFUSE_LINK)
        return fail(error, "%s is a symbolic link; replace it with a regular file", path);
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file", path);

    /* One byte too many is enough for config_file_parse() to refuse it. */
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    while (bytes->len <= MAX_FILE_BYTES) {
        guint8 block[16384];
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        if (count < 0)
            return fail_errno(error, "cannot read %s", path);
        if (count == 0)
            break;
        g_byte_array_append(bytes, block, (guint)count);
    }
    *content = g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
    return true;
}

/* Appends the content as UTF-8, up to the first fault. Returns what the fault is, or NULL. */
static const char *decode(GBytes *content, GString *text)
{
    gsize size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    if (size == 0)
        return NULL;
    const char *fault = size > MAX_FILE_BYTES ? "the file is larger than 1 MiB" : NULL;
    size = MIN(size, (gsize)MAX_FILE_BYTES);

    g_autofree char *converted = NULL;
    bool is_little_endian = size >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0;
    if (is_little_endian || (size >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0)) {
        const char *encoding = is_little_endian ? "UTF-16LE" : "UTF-16BE";
        gsize valid = 0;
        g_free(g_convert(bytes, (gssize)size, "UTF-8", encoding, &valid, NULL, NULL));
        if (valid < size && !fault)
            fault = "this line is not valid UTF-16; save the file as UTF-8";
        converted = g_convert(bytes, (gssize)valid, "UTF-8", encoding, NULL, &size, NULL);
        if (!converted)
            return "the file is in UTF-16; save it as UTF-8";
        bytes = converted;
    }

    const char *end = NULL;
    if (!g_utf8_validate_len(bytes, size, &end) && !fault)
        fault = *end ? "this line is not valid UTF-8; save the file as UTF-8"
                     : "this line has a NUL byte; save the file as UTF-8 text";
    g_string_append_len(text, bytes, end - bytes);
    return fault;
}

/* Ends the line that starts at `*rest` and moves on to the next, or to NULL. */
static char *take_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1) : NULL;
    *end = '\0';
    /* On any line, as joining two files leaves one in the middle. */
    return g_str_has_prefix(line, BYTE_ORDER_MARK) ? line + strlen(BYTE_ORDER_MARK) : line;
}

static void entry_free(gpointer data)
{
    ConfigEntry *entry = data;
    g_free(entry->section);
    g_free(entry->key);
    g_free(entry->value);
    g_free(entry);
}

static ConfigEntry *add_entry(Parser *parser, const char *section, const char *key, const char *value)
{
    ConfigEntry *entry = g_new(ConfigEntry, 1);
    *entry = (ConfigEntry){parser->line, g_strdup(section), g_strdup(key), g_strdup(value)};
    g_ptr_array_add(parser->entries, entry);
    return entry;
}

static bool parse_section(Parser *parser, char *line, GError **error)
{
    char *close = strchr(line, ']');
    if (!close)
        return config_value_fail(error, line, "lacks its closing ]");
    /* As in [host [fd12::1]:5432]. */
    if (memchr(line + 1, '[', (size_t)(close - line - 1)) && strchr(close + 1, ']'))
        close = strchr(close + 1, ']');
    const char *after = config_value_trim(close + 1);
    if (*after && *after != '#' && *after != ';')
        return config_value_fail(error, after, "follows a section's name; put it on a line of its own");
    *close = '\0';
    const char *name = config_value_trim(line + 1);
    if (strlen(name) > MAX_NAME_BYTES)
        return config_value_fail(error, name, "is too long for a section's name");

    const ConfigEntry *first = g_hash_table_lookup(parser->sections, name);
    if (first)
        return config_value_fail(error, name, "is a repeated section; merge it with the one on line %d",
                                 first->line);
    ConfigEntry *entry = add_entry(parser, name, NULL, NULL);
    g_hash_table_insert(parser->sections, entry->section, entry);
    g_hash_table_remove_all(parser->keys);
    parser->section = entry->section;
    return true;
}

static bool parse_key(Parser *parser, char *line, GError **error)
{
    char *equals = strchr(line, '=');
    if (!equals || equals == line)
        return config_value_fail(error, line, "is not KEY = VALUE, a [section] or a # comment");
    *equals = '\0';
    const char *key = config_value_trim(line);
    if (!parser->section)
        return config_value_fail(error, key, "is outside any section; put a line such as [jail] above it");

    const ConfigEntry *first = g_hash_table_lookup(parser->keys, key);
    if (first)
        return config_value_fail(error, key, "is a repeated key; it is already set on line %d", first->line);
    ConfigEntry *entry = add_entry(parser, parser->section, key, config_value_trim(equals + 1));
    g_hash_table_insert(parser->keys, entry->key, entry);
    return true;
}

static bool parse_line(Parser *parser, char *line, GError **error)
{
    if (!*line || *line == '#' || *line == ';')
        return true;
    return *line == '[' ? parse_section(parser, line, error) : parse_key(parser, line, error);
}

GPtrArray *config_file_parse(const char *path, GBytes *content, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *fault = decode(content, text);

    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    g_autoptr(GHashTable) sections = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    Parser parser = {.entries = entries, .sections = sections, .keys = keys};
    for (char *rest = text->str; rest;) {
        char *line = take_line(&rest);
        parser.line++;
        /* With a fault, the lines are only counted: the text ends on the one that has it. */
        if (!fault && !parse_line(&parser, config_value_trim(line), error)) {
            g_prefix_error(error, "%s:%d: ", path, parser.line);
            return NULL;
        }
    }
    if (fault) {
        fail(error, "%s:%d: %s", path, parser.line, fault);
        return NULL;
    }
    return g_steal_pointer(&entries);
}

/* jailctl secret: keeps values in the desktop's keyring, for the [secret] sections that name no other source.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>

#include "common/io.h"
#include "common/text.h"
#include "jailctl/cli.h"
#include "jailctl/commands.h"
#include "jailctl/table.h"
#include "jaild/policy/words.h"
#include "jaild/secrets/keyring.h"
#include "jaild/secrets/value.h"

#define USAGE "set NAME | ls | rm NAME"
#define TERMINAL_LINE_LIMIT 4095 /* the kernel drops the rest of a longer line */

static struct termios saved_mode;

static void restore_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_mode);
    signal(number, SIG_DFL);
    raise(number);
}

static bool read_typed(const char *name, GString *text, GError **error)
{
    static const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        signal(signals[i], restore_and_die);
    /* A shell would turn the echo on again when it resumes us. */
    signal(SIGTSTP, SIG_IGN);
    struct termios quiet = saved_mode;
    quiet.c_lflag = (quiet.c_lflag | ICANON) & ~(tcflag_t)(ECHO | ECHONL);
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet) != 0)
        return fail_errno(error, "cannot turn off the terminal's echo");
    fprintf(stderr, "Value of %s (not shown): ", name);
    char line[TERMINAL_LINE_LIMIT + 1];
    ssize_t length = io_read(STDIN_FILENO, line, sizeof line);
    /* Flushing keeps the further lines of a paste from the shell. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_mode);
    fputc('\n', stderr);
    g_string_append_len(text, line, MAX(length, 0));
    return length <= TERMINAL_LINE_LIMIT ||
           fail(error, "a terminal cuts a line this long; pipe the value in instead");
}

static bool read_piped(GString *text, GError **error)
{
    char bytes[4096];
    ssize_t length = 0;
    while (text->len <= VALUE_LIMIT + strlen("\r\n") &&
           (length = io_read(STDIN_FILENO, bytes, sizeof bytes)) > 0)
        g_string_append_len(text, bytes, length);
    return length >= 0 || fail_errno(error, "cannot read the value from standard input");
}

static bool set_secret(const char *name, GError **error)
{
    /* Nobody should type a value only to hear that there is no keyring. */
    g_autoptr(GPtrArray) items = keyring_list(error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!items || !(tcgetattr(STDIN_FILENO, &saved_mode) == 0 ? read_typed(name, text, error)
                                                              : read_piped(text, error)))
        return false;
    for (const char *ending = "\n\r"; *ending; ending++)
        if (text->len > 0 && text->str[text->len - 1] == *ending)
            g_string_truncate(text, text->len - 1);
    return value_check(text->str, text->len, "the value", error) &&
           (g_utf8_validate(text->str, -1, NULL) || fail(error, "the value is not UTF-8 text")) &&
           keyring_store(name, text->str, error);
}

static bool print_secret(const char *name, GError **error)
{
    g_autofree char *value = keyring_lookup(name, error);
    return value && (io_printf(STDOUT_FILENO, "%s\n", value) || fail_errno(error, "cannot write the value"));
}

static int list_secrets(bool as_json)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) items = keyring_list(&error);
    if (!items)
        return cli_fail(error);
    g_autoptr(JsonArray) rows = json_array_new();
    for (guint i = 0; i < items->len; i++) {
        const KeyringItem *item = items->pdata[i];
        g_autofree char *changed = text_time(item->changed * G_TIME_SPAN_SECOND);
        JsonObject *row = json_object_new();
        json_object_set_string_member(row, "name", item->name);
        json_object_set_string_member(row, "changed", changed);
        json_array_add_object_element(rows, row);
    }
    return table_print(rows, (const char *[]){"name", "changed", NULL}, as_json);
}

int command_secret(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*run)(const char *secret, GError **error);
    } verbs[] = {{"set", set_secret}, {"rm", keyring_remove}, {KEYRING_LOOKUP_MODE, print_secret}};

    gboolean as_json = FALSE;
    const GOptionEntry options[] = {CLI_JSON_OPTION(as_json), G_OPTION_ENTRY_NULL};
    const CliSyntax syntax = {
        .name = "secret",
        .arguments = USAGE,
        .summary = "Keeps secrets in the desktop's keyring. `set` reads the value from the terminal or "
                   "standard input.",
        .options = options,
        .min_arguments = 1,
        .max_arguments = 2,
    };
    if (!cli_parse(&syntax, &argc, &argv))
        return EXIT_USAGE;
    if (argc == 2 && strcmp(argv[1], "ls") == 0)
        return list_secrets(as_json);
    for (size_t i = 0; argc == 3 && !as_json && i < G_N_ELEMENTS(verbs); i++)
        if (strcmp(argv[1], verbs[i].name) == 0) {
            g_autoptr(GError) error = NULL;
            g_autofree char *name = word_name(argv[2], &error);
            return name && verbs[i].run(name, &error) ? EXIT_SUCCESS : cli_fail(error);
        }
    cli_say("usage: jailctl secret " USAGE);
    return EXIT_USAGE;
}

#include <stdio.h>
#include <string.h>

#include "common/channel.h"
#include "guest/host-call.h"
#include "guest/programs.h"

#define STATUS_USAGE 2

static const char usage[] =
    "Usage: jail do [NAME]\n"
    "       jail wait ID\n\n"
    "do    Asks the user to run the action NAME on a copy of the worktree, or lists the actions. Exits with\n"
    "      the action's status: 77 if it was denied, 75 if nobody answered, 124 if its time ran out, and "
    "125\n"
    "      if it could not be run.\n"
    "wait  Waits for the outcome of request ID. Exits 0 if it was carried out.\n";

static int call(const char *verb, const char *subject)
{
    g_autofree char *name = g_strconcat(verb, subject ? "/" : NULL, subject, NULL);
    if (strlen(name) > CHANNEL_NAME_MAX) {
        fprintf(stderr, "jail: \"%s\" is too long for the name of an action or a request\n", subject);
        return STATUS_USAGE;
    }
    autofd int fd = host_call_open(name);
    return fd >= 0 ? host_call_follow(fd, NULL) : HOST_CALL_FAILED;
}

/* The channel cannot carry every byte in a stream's name. */
static bool is_name(const char *word)
{
    const char *at = word;
    while (g_ascii_isgraph(*at))
        at++;
    return !*at && at > word && word[0] != '-';
}

int tool_main(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";
    if (strcmp(verb, "do") == 0 && (argc == 2 || (argc == 3 && is_name(argv[2]))))
        return call(verb, argv[2]);
    if (strcmp(verb, "wait") == 0 && argc == 3 &&
        g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT64, NULL, NULL))
        return call(verb, argv[2]);
    bool wants_help = argc > 1 && strcmp(argv[argc - 1], "--help") == 0;
    fputs(usage, wants_help ? stdout : stderr);
    return wants_help ? 0 : STATUS_USAGE;
}

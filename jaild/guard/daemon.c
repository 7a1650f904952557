#include "jaild/guard/daemon.h"

#include <sys/socket.h>

#include "common/fd-passing.h"

struct Daemon {
    WordLine *notes, *git, *gate, *news;
};

static WordLine *open_line(int door)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return NULL;
    autofd int ours = pair[0];
    autofd int theirs = pair[1];
    return fd_passing_send(door, "line", theirs) ? word_line_new(g_steal_fd(&ours)) : NULL;
}

Daemon *daemon_connect(int door, GError **error)
{
    Daemon *daemon = g_new0(Daemon, 1);
    if ((daemon->notes = open_line(door)) && (daemon->git = open_line(door)) &&
        (daemon->gate = open_line(door)) && (daemon->news = open_line(door)))
        return daemon;
    fail_errno(error, "cannot reach the daemon");
    daemon_free(daemon);
    return NULL;
}

void daemon_free(Daemon *daemon)
{
    word_line_free(daemon->notes);
    word_line_free(daemon->git);
    word_line_free(daemon->gate);
    word_line_free(daemon->news);
    g_free(daemon);
}

int daemon_link(Daemon *daemon, const char *path, guint64 inode, const ContentName *name)
{
    g_autofree char *number = g_strdup_printf("%" G_GUINT64_FORMAT, inode);
    g_autoptr(GString) request = g_string_new(NULL);
    word_line_add_row(request, "link", path, number, name->text, NULL);
    g_autoptr(GPtrArray) rows = word_line_call(daemon->notes, request);
    return rows && rows->len == 1 ? -(int)g_ascii_strtoll(((GStrv)rows->pdata[0])[0], NULL, 10) : -EIO;
}

bool daemon_tell(Daemon *daemon, const char *verb, const char *word)
{
    g_autoptr(GString) request = g_string_new(NULL);
    word_line_add_row(request, verb, word, NULL);
    g_autoptr(GPtrArray) rows = word_line_call(daemon->notes, request);
    return rows && rows->len == 0;
}

GPtrArray *daemon_ask(Daemon *daemon, const GString *request)
{
    return word_line_call(daemon->git, request);
}

GPtrArray *daemon_ask_at_length(Daemon *daemon, const GString *request)
{
    return word_line_call(daemon->gate, request);
}

GPtrArray *daemon_announce(Daemon *daemon, const GString *request)
{
    return word_line_call(daemon->news, request);
}

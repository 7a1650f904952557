#include "guest/deleter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/channel.h"
#include "common/escaped-words.h"

static char *read_file(pid_t pid, const char *name, size_t *length)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, length, NULL) ? text : g_strdup("");
}

static bool is_deleting(pid_t thread, const char *name)
{
    g_autofree char *call = read_file(thread, "syscall", NULL);
    char *rest = call;
    long number = strtol(rest, &rest, 10);
    if (number != SYS_unlink && number != SYS_unlinkat)
        return false;
    guint64 address = g_ascii_strtoull(rest, &rest, 16);
    if (number == SYS_unlinkat)
        address = g_ascii_strtoull(rest, NULL, 16);
    g_autofree char *memory_path = g_strdup_printf("/proc/%d/mem", thread);
    autofd int memory = open(memory_path, O_RDONLY | O_CLOEXEC);
    char path[PATH_MAX] = "";
    if (pread(memory, path, sizeof path - 1, (off_t)address) <= 0)
        return false;
    const char *slash = strrchr(path, '/');
    return g_str_equal(slash ? slash + 1 : path, name);
}

pid_t deleter_find(const char *name)
{
    g_autofree char *threads = NULL;
    g_file_get_contents(GUEST_CGROUP "/cgroup.threads", &threads, NULL, NULL);
    for (char *rest = threads; rest && *rest;) {
        pid_t thread = (pid_t)strtol(strsep(&rest, "\n"), NULL, 10);
        if (!is_deleting(thread, name))
            continue;
        g_autofree char *status = read_file(thread, "status", NULL);
        const char *group = strstr(status, "\nTgid:");
        return group ? (pid_t)strtol(group + strlen("\nTgid:"), NULL, 10) : 0;
    }
    return 0;
}

char *deleter_describe(pid_t pid)
{
    g_autofree char *status = read_file(pid, "status", NULL);
    const char *parent = strstr(status, "\nPPid:");
    g_autofree char *folder_link = g_strdup_printf("/proc/%d/cwd", pid);
    g_autofree char *folder = g_file_read_link(folder_link, NULL);
    size_t length = 0;
    g_autofree char *arguments = read_file(pid, "cmdline", &length);

    GString *words = g_string_new(NULL);
    /* One that leads a session was started on its own, and not by a loop. */
    g_string_printf(words, "%d %ld", pid,
                    parent && getsid(pid) != pid ? strtol(parent + strlen("\nPPid:"), NULL, 10) : pid);
    escaped_words_add(words, folder);
    size_t name_end = 0;
    for (const char *at = arguments; at < arguments + length; at += strlen(at) + 1) {
        escaped_words_add(words, at);
        name_end = name_end ? name_end : words->len;
    }
    /* Some of the arguments would make the prompt cover too little. */
    if (words->len >= CHANNEL_RECEIPT_MAX)
        g_string_truncate(words, name_end < CHANNEL_RECEIPT_MAX ? name_end : 0);
    return g_string_free(words, FALSE);
}

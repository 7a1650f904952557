#include "jaild/egress/news.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/channel.h"
#include "common/escaped-words.h"
#include "common/text.h"

#define RECEIPT_MS 2000

struct News {
    int fd;
    GMutex lock;
    bool is_owed_receipt;
    GString *receipt; /* as far as it has come */
};

News *news_new(void)
{
    News *news = g_new0(News, 1);
    news->fd = -1;
    news->receipt = g_string_new(NULL);
    g_mutex_init(&news->lock);
    return news;
}

void news_free(News *news)
{
    fd_clear(&news->fd);
    g_mutex_clear(&news->lock);
    g_string_free(news->receipt, TRUE);
    g_free(news);
}

void news_connect(News *news, int fd)
{
    if (!g_atomic_int_compare_and_exchange(&news->fd, -1, fd))
        close(fd);
}

static bool take_receipt(News *news, int fd, int timeout_ms)
{
    gint64 deadline = g_get_monotonic_time() / 1000 + timeout_ms;
    while (!g_str_has_suffix(news->receipt->str, "\n")) {
        char bytes[4096];
        int left = (int)MAX(deadline - g_get_monotonic_time() / 1000, 0);
        ssize_t length =
            news->receipt->len <= CHANNEL_RECEIPT_MAX && poll(&(struct pollfd){fd, POLLIN, 0}, 1, left) > 0
                ? recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)
                : 0;
        if (length <= 0)
            return false;
        g_string_append_len(news->receipt, bytes, length);
    }
    return true;
}

/* Returns the receipt. A guest that is behind is not waited for. */
static char *send_line(News *news, const char *address, const char *sentence)
{
    int fd = g_atomic_int_get(&news->fd);
    g_autofree char *visible = sentence ? text_visible_short(sentence, 1000) : NULL;
    g_autofree char *line =
        visible ? g_strdup_printf("%s %s\n", address, visible) : g_strconcat(address, "\n", NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&news->lock);
    if (fd < 0 || (news->is_owed_receipt && !take_receipt(news, fd, 0)))
        return NULL;
    g_string_truncate(news->receipt, 0);
    bool is_sent = send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
    news->is_owed_receipt = is_sent && !take_receipt(news, fd, RECEIPT_MS);
    return is_sent && !news->is_owed_receipt ? g_strndup(news->receipt->str, news->receipt->len - 1) : NULL;
}

void news_tell(News *news, guint16 client_port, const char *sentence)
{
    g_autofree char *address = g_strdup_printf("%u", client_port);
    g_free(send_line(news, address, sentence));
}

GStrv news_tell_deleter(News *news, const char *name, const char *sentence)
{
    g_autofree char *slashed = g_strconcat("/", name, NULL);
    g_autoptr(GString) address = g_string_new(NULL);
    escaped_words_add(address, slashed);
    g_autofree char *untrusted_receipt = send_line(news, address->str, sentence);
    return untrusted_receipt ? escaped_words_split(untrusted_receipt) : NULL;
}

void news_tell_watchers(News *news, const GPtrArray *paths)
{
    g_autoptr(GString) line = g_string_new("changed");
    for (guint i = 0; i < paths->len && line->len < CHANNEL_NEWS_MAX - 4 * PATH_MAX; i++)
        escaped_words_add(line, paths->pdata[i]);
    g_free(send_line(news, line->str, NULL));
}

#include "jaild/egress/news.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/text.h"

#define RECEIPT_MS 2000

struct News {
    int fd;
    GMutex lock;
    bool is_owed_receipt;
};

News *news_new(void)
{
    News *news = g_new0(News, 1);
    news->fd = -1;
    g_mutex_init(&news->lock);
    return news;
}

void news_free(News *news)
{
    fd_clear(&news->fd);
    g_mutex_clear(&news->lock);
    g_free(news);
}

void news_connect(News *news, int fd)
{
    if (!g_atomic_int_compare_and_exchange(&news->fd, -1, fd))
        close(fd);
}

static bool take_receipt(int fd, int timeout_ms)
{
    char receipt;
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) > 0 &&
           recv(fd, &receipt, 1, MSG_DONTWAIT) == 1;
}

void news_tell(News *news, guint16 client_port, const char *sentence)
{
    int fd = g_atomic_int_get(&news->fd);
    g_autofree char *visible = text_visible_short(sentence, 1000);
    g_autofree char *line = g_strdup_printf("%u %s\n", client_port, visible);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&news->lock);
    /* A guest that is behind is not waited for. */
    if (fd >= 0 && (!news->is_owed_receipt || take_receipt(fd, 0)))
        news->is_owed_receipt =
            send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL) > 0 && !take_receipt(fd, RECEIPT_MS);
}

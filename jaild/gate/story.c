#include "jaild/gate/story.h"

#include <string.h>
#include <sys/socket.h>

#include "jaild/gate/answer.h"

#define MAX_FOLLOWERS 16
#define ENDED_STORIES_KEPT 100

struct Story {
    gint64 id;
    char *owner;
    char *key; /* NULL once it has ended */
    GString *text;
    int followers[MAX_FOLLOWERS];
    size_t next_place;
};

static GMutex lock;
static GQueue running = G_QUEUE_INIT;
static GQueue ended = G_QUEUE_INIT;

Story *story_begin(gint64 id, const char *owner, const char *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Story *story = g_new(Story, 1);
    *story = (Story){id, g_strdup(owner), g_strdup(key), .text = g_string_new(NULL)};
    for (size_t i = 0; i < MAX_FOLLOWERS; i++)
        story->followers[i] = -1;
    g_queue_push_tail(&running, story);
    return story;
}

static bool send_whole(int fd, const char *text)
{
    return send(fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

static void tell(Story *story, const char *text)
{
    g_string_append(story->text, text);
    for (size_t i = 0; i < MAX_FOLLOWERS; i++)
        if (story->followers[i] >= 0 && !send_whole(story->followers[i], text))
            fd_clear(&story->followers[i]);
}

void story_tell(Story *story, const char *text)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    tell(story, text);
}

void story_say(const char *sentence, gpointer story)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    answer_say(answer, sentence);
    story_tell(story, answer->str);
}

bool story_end(Story *story, const char *text)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    tell(story, text);
    bool heard = false;
    for (size_t i = 0; i < MAX_FOLLOWERS; i++) {
        heard |= story->followers[i] >= 0;
        fd_clear(&story->followers[i]);
    }
    g_clear_pointer(&story->key, g_free);
    g_queue_remove(&running, story);
    g_queue_push_tail(&ended, story);
    if (ended.length > ENDED_STORIES_KEPT) {
        Story *oldest = g_queue_pop_head(&ended);
        g_string_free(oldest->text, TRUE);
        g_free(oldest->owner);
        g_free(oldest);
    }
    return heard;
}

static bool follow(const GQueue *stories, const char *owner, const char *key, gint64 id, int fd)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    for (GList *item = stories->head; item; item = item->next) {
        Story *story = item->data;
        if ((owner && strcmp(owner, story->owner) != 0) ||
            (key ? g_strcmp0(key, story->key) != 0 : id != story->id))
            continue;
        if (send_whole(fd, story->text->str) && story->key) {
            /* The newest takes the place of the oldest, who has most likely given up. */
            int *place = &story->followers[story->next_place++ % MAX_FOLLOWERS];
            fd_clear(place);
            *place = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        }
        return true;
    }
    return false;
}

bool story_follow_key(const char *owner, const char *key, int fd)
{
    return follow(&running, owner, key, 0, fd);
}

bool story_follow_id(const char *owner, gint64 id, int fd)
{
    return follow(&running, owner, NULL, id, fd) || follow(&ended, owner, NULL, id, fd);
}

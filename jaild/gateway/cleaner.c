#include "jaild/gateway/cleaner.h"

#include <gio/gio.h>
#include <string.h>

#include "jaild/api/scrubber.h"

/* The oldest go first: they are of tokens that have long been replaced. */
#define MAX_SPELLINGS 256

struct Cleaner {
    Stream *from, *to;
    Scrubber *scrubber;   /* or NULL */
    GConverter *unpacker; /* or NULL */
    bool is_unpacking;    /* it may have output left without more input */
    bool is_unpacked;
};

static GMutex lock;
static GHashTable *spellings_by_host;

static GPtrArray *spellings_of(const char *host)
{
    return spellings_by_host ? g_hash_table_lookup(spellings_by_host, host) : NULL;
}

void cleaner_remember(const char *host, const GPtrArray *spellings)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!spellings_by_host)
        spellings_by_host = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *known = spellings_of(host);
    if (!known)
        g_hash_table_insert(spellings_by_host, g_strdup(host),
                            known = g_ptr_array_new_with_free_func(g_free));
    for (guint i = 0; i < spellings->len; i++)
        if (!g_ptr_array_find_with_equal_func(known, spellings->pdata[i], g_str_equal, NULL))
            g_ptr_array_add(known, g_strdup(spellings->pdata[i]));
    if (known->len > MAX_SPELLINGS)
        g_ptr_array_remove_range(known, 0, known->len - MAX_SPELLINGS);
}

static Scrubber *scrubber_for(const char *host, const char *const *withheld)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const GPtrArray *spellings = spellings_of(host);
    return spellings ? scrubber_new(spellings, withheld) : NULL;
}

bool cleaner_searches(const char *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    return spellings_of(host) != NULL;
}

void cleaner_prepare_request(Head *request, bool may_compress)
{
    const char *accepted = head_get(request, "accept-encoding");
    bool takes_gzip = may_compress && accepted && strstr(accepted, "gzip") && !head_get(request, "range");
    head_set(request, "Accept-Encoding", takes_gzip ? "gzip" : "identity");
    head_remove(request, "sec-websocket-extensions");
    head_remove(request, "grpc-accept-encoding");
}

static bool begin_unpacking(Cleaner *cleaner, Head *head, GError **error)
{
    const char *coding = head_get(head, "content-encoding");
    if (head_get(head, "sec-websocket-extensions") || head_count(head, "content-encoding") > 1)
        coding = "another";
    if (!coding || !(head->has_body || head->upgrade) || g_ascii_strcasecmp(coding, "identity") == 0)
        return true;
    if (g_ascii_strcasecmp(coding, "gzip") != 0)
        return fail(error,
                    "the server compressed its response in a way that was not asked for, so it cannot be "
                    "searched for the credential, and is withheld.");
    cleaner->unpacker = G_CONVERTER(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP));
    head_remove(head, "content-encoding");
    head->length = HEAD_LENGTH_UNKNOWN;
    return true;
}

Cleaner *cleaner_begin(const char *host, const char *const *withheld, bool keeps_coding, Stream *from,
                       Stream *to, GError **error)
{
    Cleaner *cleaner =
        g_memdup2(&(Cleaner){from, to, .scrubber = scrubber_for(host, withheld)}, sizeof(Cleaner));
    if (cleaner->scrubber && !keeps_coding && !begin_unpacking(cleaner, from->head, error)) {
        cleaner_free(cleaner);
        return NULL;
    }
    if (cleaner->scrubber)
        scrubber_clean_head(cleaner->scrubber, from->head);
    stream_send_head(to, from->head);
    return cleaner;
}

void cleaner_free(Cleaner *cleaner)
{
    g_clear_pointer(&cleaner->scrubber, scrubber_free);
    g_clear_object(&cleaner->unpacker);
    g_free(cleaner);
}

static void pass_on(Cleaner *cleaner, const guint8 *bytes, size_t length)
{
    if (!cleaner->scrubber) {
        stream_send_body(cleaner->to, bytes, length);
        return;
    }
    g_autoptr(GByteArray) clean = g_byte_array_sized_new((guint)length);
    scrubber_feed(cleaner->scrubber, bytes, length, clean);
    stream_send_body(cleaner->to, clean->data, clean->len);
}

static CleanerProgress unpack(Cleaner *cleaner)
{
    const GByteArray *inbox = cleaner->from->inbox;
    if (cleaner->is_unpacked) /* and more follows: gzip streams may be strung together */
        g_converter_reset(cleaner->unpacker);
    guint8 bytes[WIRE_BLOCK];
    gsize used = 0;
    gsize made = 0;
    g_autoptr(GError) error = NULL;
    GConverterResult result = g_converter_convert(cleaner->unpacker, inbox->data, inbox->len, bytes,
                                                  sizeof bytes, G_CONVERTER_NO_FLAGS, &used, &made, &error);
    if (error && (inbox->len > 0 || !g_error_matches(error, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT)))
        return CLEANER_BROKEN;
    cleaner->is_unpacked = result == G_CONVERTER_FINISHED;
    cleaner->is_unpacking = !cleaner->is_unpacked && made == sizeof bytes;
    stream_take(cleaner->from, used);
    pass_on(cleaner, bytes, made);
    return CLEANER_MOVED;
}

static CleanerProgress finish(Cleaner *cleaner)
{
    if (cleaner->unpacker && !cleaner->is_unpacked)
        return CLEANER_BROKEN;
    Head *trailers = cleaner->from->trailers;
    if (cleaner->scrubber) {
        g_autoptr(GByteArray) rest = g_byte_array_new();
        scrubber_finish(cleaner->scrubber, rest);
        stream_send_body(cleaner->to, rest->data, rest->len);
        if (trailers)
            scrubber_clean_head(cleaner->scrubber, trailers);
    }
    stream_send_end(cleaner->to, trailers);
    return CLEANER_FINISHED;
}

CleanerProgress cleaner_advance(Cleaner *cleaner)
{
    Stream *from = cleaner->from;
    if (from->inbox->len == 0 && !cleaner->is_unpacking)
        return from->has_ended ? finish(cleaner) : from->is_broken ? CLEANER_BROKEN : CLEANER_WAITING;
    size_t room = stream_room(cleaner->to);
    if (room == 0)
        return CLEANER_WAITING;
    if (cleaner->unpacker)
        return unpack(cleaner);
    size_t length = MIN(2 * room, from->inbox->len);
    pass_on(cleaner, from->inbox->data, length);
    stream_take(from, length);
    return CLEANER_MOVED;
}

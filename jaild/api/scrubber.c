#include "jaild/api/scrubber.h"

#include <string.h>

#include "jaild/api/wildcard.h"
#include "jaild/api/withholder.h"

#define SLICE_BYTES ((size_t)64 * 1024)
#define MAX_ANCHOR_BYTES ((size_t)128) /* memmem is several times slower past 256 */
#define MIN_SESSION_TOKEN_BYTES 200
#define USUAL_PUNCTUATION "-._~+/=%\\"
#define FRAMED_TYPES \
    "application/grpc*|application/connect+*|application/vnd.amazon.eventstream*|*protobuf;*stream=watch*"

/* No escaping changes letters and digits, so one search for a run of them rules out all forms of a text. */
typedef struct {
    char *text;
    guint first_needle, end_needle;
} Anchor;

struct Scrubber {
    GPtrArray *needles;     /* of char * */
    GArray *anchors;        /* of Anchor */
    Withholder *withholder; /* or NULL */
    bool in_needles[256];
    size_t longest_needle;
    bool is_live; /* the end is still remembered, but is sent at once */
    /* What is held back, as it came and as it will go: one credential's end can be another's start. */
    GByteArray *held, *held_clean;
};

static void add_needle(Scrubber *scrubber, const char *needle)
{
    if (strlen(needle) < SCRUBBER_MIN_BYTES ||
        g_ptr_array_find_with_equal_func(scrubber->needles, needle, g_str_equal, NULL))
        return;
    g_ptr_array_add(scrubber->needles, g_strdup(needle));
    scrubber->longest_needle = MAX(scrubber->longest_needle, strlen(needle));
    for (const char *at = needle; *at; at++)
        scrubber->in_needles[(guchar)*at] = true;
}

static void append_escape(GString *out, const char *lead, guchar byte, bool lower_case)
{
    const char *digits = lower_case ? "0123456789abcdef" : "0123456789ABCDEF";
    g_string_append(out, lead);
    g_string_append_c(out, digits[byte >> 4]);
    g_string_append_c(out, digits[byte & 0xf]);
}

/* Encoders differ in what they escape, and in the case of their digits. */
static void add_escaped(Scrubber *scrubber, const char *text)
{
    static const struct {
        const char *lead;        /* before the byte in hex */
        const char *plain;       /* punctuation that stays */
        const char *backslashed; /* punctuation that gets a backslash */
    } styles[] = {
        {"%", "-._~", ""},
        {"%", "-._~/", ""},
        {"%", "-._*", ""},
        {"%", "-._~!*'()", ""},
        {"\\u00", " !#$%&'()*+,-./:;<=>?@[]^_`{|}~", "\"\\"},
        {"\\u00", " !#$%&'()*+,-.:;<=>?@[]^_`{|}~", "\"\\/"}, /* PHP */
        {"\\u00", " !#$%'()*+,-./:;=?@[]^_`{|}~", "\"\\"},    /* Go */
        {"\\u00", " !#$%()*+,-./:;?@[]^_`{|}~", "\"\\"},      /* Gson */
        {"\\u00", " !#$%()*,-./:;=?@[]^_{|}~", "\\"},         /* .NET */
    };
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(styles) * 2; i++) {
        g_string_truncate(escaped, 0);
        for (const char *at = text; *at; at++) {
            if (g_ascii_isalnum(*at) || strchr(styles[i / 2].plain, *at))
                g_string_append_c(escaped, *at);
            else if (strchr(styles[i / 2].backslashed, *at))
                g_string_append_c(g_string_append_c(escaped, '\\'), *at);
            else
                append_escape(escaped, styles[i / 2].lead, (guchar)*at, i % 2);
        }
        add_needle(scrubber, escaped->str);
    }
}

static char *longest_run(const char *text)
{
    const char *best = text;
    size_t longest = 0, run = 0;
    for (const char *at = text; *at && longest < MAX_ANCHOR_BYTES; at++) {
        run = g_ascii_isalnum(*at) ? run + 1 : 0;
        if (run > longest) {
            longest = run;
            best = at + 1 - run;
        }
    }
    return g_strndup(best, longest);
}

static void add_forms(Scrubber *scrubber, const char *text)
{
    Anchor anchor = {.text = longest_run(text), .first_needle = scrubber->needles->len};
    g_autofree char *url_safe = g_strdelimit(g_strdelimit(g_strdup(text), "+", '-'), "/", '_');
    add_needle(scrubber, text);
    add_needle(scrubber, url_safe);
    add_escaped(scrubber, text);
    anchor.end_needle = scrubber->needles->len;
    g_array_append_val(scrubber->anchors, anchor);
}

static void anchor_clear(gpointer anchor)
{
    g_free(((Anchor *)anchor)->text);
}

/* Inside longer base64, the text can start at any of three bytes. The digits at its ends depend on their
 * neighbours too, and are left out. */
static void add_base64(Scrubber *scrubber, const char *text)
{
    for (size_t shift = 0; shift < 3; shift++) {
        g_autofree char *shifted = g_strconcat(&"  "[2 - shift], text, NULL);
        size_t length = strlen(shifted);
        g_autofree char *encoded = g_base64_encode((guchar *)shifted, length);
        encoded[length * 8 / 6] = '\0';
        add_forms(scrubber, encoded + (shift * 8 + 5) / 6);
    }
}

/* When a signature does not match, S3 sends the signed headers back as a dump of their bytes. */
static void add_dump(Scrubber *scrubber, const char *text)
{
    g_autoptr(GString) dump = g_string_new(NULL);
    for (const char *at = text; *at; at++)
        append_escape(dump, dump->len ? " " : "", (guchar)*at, true);
    Anchor anchor = {.text = g_strndup(dump->str, MAX_ANCHOR_BYTES), .first_needle = scrubber->needles->len};
    add_needle(scrubber, dump->str);
    anchor.end_needle = scrubber->needles->len;
    g_array_append_val(scrubber->anchors, anchor);
}

Scrubber *scrubber_new(const GPtrArray *spellings, const char *const *withheld)
{
    Scrubber *scrubber = g_new(Scrubber, 1);
    *scrubber = (Scrubber){.needles = g_ptr_array_new_with_free_func(g_free),
                           .anchors = g_array_new(FALSE, FALSE, sizeof(Anchor)),
                           .withholder = withheld && *withheld ? withholder_new(withheld) : NULL,
                           .held = g_byte_array_new(),
                           .held_clean = g_byte_array_new()};
    g_array_set_clear_func(scrubber->anchors, anchor_clear);
    for (guint i = 0; spellings && i < spellings->len; i++) {
        const char *spelling = spellings->pdata[i];
        if (strlen(spelling) < SCRUBBER_MIN_BYTES)
            continue;
        add_forms(scrubber, spelling);
        add_base64(scrubber, spelling);
        if (strlen(spelling) >= MIN_SESSION_TOKEN_BYTES)
            add_dump(scrubber, spelling);
    }
    return scrubber;
}

void scrubber_free(Scrubber *scrubber)
{
    g_ptr_array_unref(scrubber->needles);
    g_array_unref(scrubber->anchors);
    g_clear_pointer(&scrubber->withholder, withholder_free);
    g_byte_array_unref(scrubber->held);
    g_byte_array_unref(scrubber->held_clean);
    g_free(scrubber);
}

static void mask_needle(const char *needle, const guint8 *bytes, size_t length, guint8 *clean)
{
    size_t size = strlen(needle);
    for (const guint8 *at = bytes; (at = memmem(at, length - (size_t)(at - bytes), needle, size)); at++)
        memset(clean + (at - bytes), '*', size);
}

/* Overwrites in `clean` what it finds in `bytes`. */
static void mask(const Scrubber *scrubber, const guint8 *bytes, size_t length, guint8 *clean)
{
    for (guint i = 0; i < scrubber->anchors->len; i++) {
        const Anchor *anchor = &g_array_index(scrubber->anchors, Anchor, i);
        if (memmem(bytes, length, anchor->text, strlen(anchor->text)))
            for (guint j = anchor->first_needle; j < anchor->end_needle; j++)
                mask_needle(scrubber->needles->pdata[j], bytes, length, clean);
    }
}

static void mask_text(const Scrubber *scrubber, char *text)
{
    g_autofree char *original = g_strdup(text);
    mask(scrubber, (guint8 *)original, strlen(original), (guint8 *)text);
}

void scrubber_clean_head(Scrubber *scrubber, Head *head)
{
    /* A binary message can end in any byte, and the next may not come until the guest has answered it. */
    const char *type = head_get(head, "Content-Type");
    scrubber->is_live |= head->upgrade || (type && wildcard_matches_any_case(FRAMED_TYPES, type));
    /* A session would let the guest act without the placeholder, and so without the gate. */
    head_remove(head, "Set-Cookie");
    head_remove(head, "Set-Cookie2");
    for (guint i = 0; i < head->fields->len; i++) {
        mask_text(scrubber, head_field(head, i)->name);
        mask_text(scrubber, head_field(head, i)->value);
    }
}

static bool could_be_in_needle(const Scrubber *scrubber, guint8 byte)
{
    return g_ascii_isalnum(byte) || (byte && strchr(USUAL_PUNCTUATION, byte)) || scrubber->in_needles[byte];
}

/* The length of the end of `bytes` that could start a needle. It goes by the kind of byte alone: the guest
 * sees where a response is cut, and could otherwise have guesses echoed and learn the credential byte by
 * byte. */
static size_t open_end(const Scrubber *scrubber, const guint8 *bytes, size_t length)
{
    size_t open = 0, most = MIN(length, scrubber->longest_needle - 1);
    while (open < most && could_be_in_needle(scrubber, bytes[length - 1 - open]))
        open++;
    return open;
}

static void feed_slice(Scrubber *scrubber, const guint8 *bytes, guint length, GByteArray *output)
{
    guint start = output->len, carried = scrubber->held_clean->len;
    g_byte_array_append(output, scrubber->held_clean->data, carried);
    g_byte_array_append(output, bytes, length);
    GByteArray *window = g_byte_array_append(scrubber->held, bytes, length);
    mask(scrubber, window->data, window->len, output->data + start);

    guint open = (guint)open_end(scrubber, window->data, window->len);
    g_byte_array_remove_range(window, 0, window->len - open);
    g_byte_array_set_size(scrubber->held_clean, 0);
    g_byte_array_append(scrubber->held_clean, output->data + output->len - open, open);
    if (scrubber->is_live)
        g_byte_array_remove_range(output, start, carried);
    else
        g_byte_array_set_size(output, output->len - open);
}

static void withhold(Scrubber *scrubber, GByteArray *output, guint start)
{
    if (scrubber->withholder && output->len > start)
        withholder_apply(scrubber->withholder, output->data + start, output->len - start);
}

void scrubber_feed(Scrubber *scrubber, const guint8 *bytes, size_t length, GByteArray *output)
{
    guint start = output->len;
    if (!scrubber->needles->len)
        g_byte_array_append(output, bytes, (guint)length);
    else
        for (size_t done = 0; done < length; done += SLICE_BYTES)
            feed_slice(scrubber, bytes + done, (guint)MIN(SLICE_BYTES, length - done), output);
    withhold(scrubber, output, start);
}

void scrubber_finish(Scrubber *scrubber, GByteArray *output)
{
    guint start = output->len;
    if (!scrubber->is_live)
        g_byte_array_append(output, scrubber->held_clean->data, scrubber->held_clean->len);
    g_byte_array_set_size(scrubber->held, 0);
    g_byte_array_set_size(scrubber->held_clean, 0);
    withhold(scrubber, output, start);
}

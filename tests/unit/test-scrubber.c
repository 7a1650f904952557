#include "tests/unit/unit.h"

#include "jaild/api/scrubber.h"

#define SECRET "sk/Live+0123456789?>?>?>~abc="

static Scrubber *scrubber_for(const char *secret, const char *const *withheld)
{
    g_autoptr(GPtrArray) spellings = g_ptr_array_new();
    if (secret)
        g_ptr_array_add(spellings, (char *)secret);
    return scrubber_new(spellings, withheld);
}

static char *scrub(const char *secret, const char *const *withheld, const char *text, size_t chunk)
{
    g_autoptr(Scrubber) scrubber = scrubber_for(secret, withheld);
    GByteArray *output = g_byte_array_new();
    size_t length = strlen(text);
    for (size_t at = 0; at < length; at += chunk)
        scrubber_feed(scrubber, (const guint8 *)text + at, MIN(chunk, length - at), output);
    scrubber_finish(scrubber, output);
    assert_int_equal(output->len, length);
    return (char *)g_byte_array_free(g_byte_array_append(output, (const guint8 *)"", 1), FALSE);
}

static void expect(const char *secret, const char *const *withheld, const char *text, const char *clean)
{
    for (size_t chunk = 1; chunk <= strlen(text); chunk++) {
        g_autofree char *got = scrub(secret, withheld, text, chunk);
        if (!g_pattern_match_simple(clean, g_strdelimit(got, "*", '#')))
            fail_msg("In chunks of %zu, %s became %s", chunk, text, got);
    }
}

static void escaped_spellings_are_found(void **state)
{
    static const char *const spellings[] = {
        SECRET,
        "sk%2FLive%2B0123456789%3F%3E%3F%3E%3F%3E~abc%3D",
        "sk%2fLive%2b0123456789%3f%3e%3f%3e%3f%3e%7eabc%3d",
        "sk/Live%2B0123456789%3F%3E%3F%3E%3F%3E~abc%3D",
        "sk\\/Live+0123456789?>?>?>~abc=",
        "sk/Live+0123456789?\\u003e?\\u003e?\\u003e~abc=",
        "sk/Live+0123456789?\\u003e?\\u003e?\\u003e~abc\\u003d",
        "sk/Live\\u002B0123456789?\\u003E?\\u003E?\\u003E~abc=",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *text = g_strconcat("sk ", spellings[i], " sk/Li", NULL);
        g_autofree char *marks = g_strnfill(strlen(spellings[i]), '#');
        g_autofree char *clean = g_strconcat("sk ", marks, " sk/Li", NULL);
        expect(SECRET, NULL, text, clean);
    }
}

static void base64_is_found_at_any_alignment(void **state)
{
    for (size_t lead = 0; lead < 3; lead++) {
        g_autofree char *plain = g_strconcat(&"users:"[lead], SECRET, " and more", NULL);
        g_autofree char *encoded = g_base64_encode((guchar *)plain, strlen(plain));
        assert_non_null(strpbrk(encoded, "+/"));
        const char *clean = "?????*####################################*??????????";
        expect(SECRET, NULL, encoded, clean);
        expect(SECRET, NULL, g_strdelimit(g_strdelimit(encoded, "+", '-'), "/", '_'), clean);
    }
}

static void a_session_token_is_found_in_the_dump_of_an_s3_error(void **state)
{
    g_autoptr(GString) token = g_string_new(NULL), text = g_string_new("<CanonicalRequestBytes>3a");
    for (int i = 0; i < 100; i++) {
        g_string_append(token, "Fo/");
        g_string_append(text, " 46 6f 2f");
    }
    g_string_append(text, " 0a<");
    g_autofree char *got = scrub(token->str, NULL, text->str, 100);
    g_autofree char *marks = g_strnfill(3 * token->len - 1, '*');
    g_autofree char *clean = g_strconcat("<CanonicalRequestBytes>3a ", marks, " 0a<", NULL);
    assert_string_equal(got, clean);
}

/* Two letters make overlaps and false starts common. */
static void any_cutting_gives_what_a_plain_search_gives(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int hits = 0;
    for (int round = 0; round < 300; round++) {
        char secret[10] = "", text[400] = "", clean[sizeof text];
        for (size_t i = 0; i < sizeof secret - 1; i++)
            secret[i] = g_rand_int_range(random, 0, 4) ? 'a' : 'b';
        for (size_t i = 0; i < sizeof text - 1; i++)
            text[i] = g_rand_int_range(random, 0, 4) ? 'a' : 'b';
        memcpy(clean, text, sizeof text);
        for (const char *at = text; (at = strstr(at, secret)); at++, hits++)
            memset(clean + (at - text), '*', strlen(secret));
        g_autofree char *got = scrub(secret, NULL, text, (size_t)g_rand_int_range(random, 1, 30));
        assert_string_equal(got, clean);
    }
    assert_true(hits > 1000);
}

static void a_large_chunk_is_searched_whole(void **state)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (text->len < 300000)
        g_string_append(text, SECRET "\n");
    g_autofree char *got = scrub(SECRET, NULL, text->str, text->len);
    assert_int_equal(strspn(got, "*\n"), text->len);
}

static void an_event_is_not_held_back(void **state)
{
    g_autoptr(Scrubber) scrubber = scrubber_for(SECRET, (const char *const[]){"token", NULL});
    g_autoptr(GByteArray) output = g_byte_array_new();
    scrubber_feed(scrubber, (const guint8 *)"data: sk/\n\n", 11, output);
    assert_int_equal(output->len, 11);
    scrubber_feed(scrubber, (const guint8 *)"data: sk/", 9, output);
    assert_int_equal(output->len, 17);
}

static void what_is_held_back_does_not_confirm_a_guess(void **state)
{
    for (size_t known = 0; known < strlen(SECRET) - 1; known++) {
        for (const char *guess = "0123456789abcekisvLXZ/+-_="; *guess; guess++) {
            g_autoptr(Scrubber) scrubber = scrubber_for(SECRET, NULL);
            g_autoptr(GByteArray) output = g_byte_array_new();
            g_autofree char *echo = g_strdup_printf("no: %.*s%c", (int)known, SECRET, *guess);
            scrubber_feed(scrubber, (const guint8 *)echo, strlen(echo), output);
            assert_int_equal(output->len, strlen("no: "));
        }
    }
}

static void a_binary_message_is_never_held_back(void **state)
{
    static const char *const types[] = {NULL, "application/grpc+proto", "application/vnd.amazon.eventstream"};
    static const char *const messages[] = {"\2s", "\2" SECRET " sk/Live+0123456789", "?>?>?>~abc= sk"};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        g_autoptr(Scrubber) scrubber = scrubber_for(SECRET, NULL);
        g_autoptr(GByteArray) output = g_byte_array_new();
        g_autoptr(Head) head = head_new();
        if (types[i])
            head_add(head, "content-type", types[i]);
        else
            head->upgrade = g_strdup("websocket");
        scrubber_clean_head(scrubber, head);
        for (size_t j = 0, sent = 0; j < G_N_ELEMENTS(messages); j++) {
            scrubber_feed(scrubber, (const guint8 *)messages[j], strlen(messages[j]), output);
            sent += strlen(messages[j]);
            assert_int_equal(output->len, sent);
        }
        scrubber_finish(scrubber, output);
        g_byte_array_append(output, (const guint8 *)"", 1);
        assert_string_equal(output->data,
                            "\2s\2***************************** sk/Live+0123456789*********** sk");
    }
}

static void short_or_no_secrets_change_nothing(void **state)
{
    expect("the", NULL, "the other", "the other");
    expect(NULL, NULL, "the other", "the other");
}

static void withheld_members_lose_their_values(void **state)
{
    const char *const names[] = {"access_token", "Variables.*", NULL};
    expect(NULL, names, " {\"a\":\"access_token\",\"b\":[{\"accessToken\" : \"x\\\"y\"}],\"c\":\"d\"}",
           " {\"a\":\"access_token\",\"b\":[{\"accessToken\" : \"####\"}],\"c\":\"d\"}");
    expect(SECRET, names, "{\"Variables\":{\"A\":\"1}\",\"B\":[\"2\",{\"C\":\"3\"},\"4\"]},\"D\":\"5\"}",
           "{\"Variables\":{\"A\":\"##\",\"B\":[\"#\",{\"C\":\"#\"},\"#\"]},\"D\":\"5\"}");
    static const char *const untouched[] = {
        "{\"access_token\":{\"type\":\"string\"},\"access_token\":null,\"a\":\"b\"}",
        "{\"text\":\"{\\\"access_token\\\":\\\"x\\\"}\"}",
        "source = {\"access_token\": \"example\"}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(untouched); i++)
        expect(NULL, names, untouched[i], untouched[i]);
}

static void heads_lose_cookies_and_secrets(void **state)
{
    g_autoptr(Scrubber) scrubber = scrubber_for("12345678", NULL);
    g_autoptr(Head) head = head_new();
    head_add(head, "set-cookie", "session=1");
    head_add(head, "Location", "/?key=12345678&a=1234");
    head_add(head, "Set-Cookie", "other=2");
    scrubber_clean_head(scrubber, head);
    assert_int_equal(head->fields->len, 1);
    assert_string_equal(head_get(head, "Location"), "/?key=********&a=1234");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaped_spellings_are_found),
        cmocka_unit_test(base64_is_found_at_any_alignment),
        cmocka_unit_test(a_session_token_is_found_in_the_dump_of_an_s3_error),
        cmocka_unit_test(any_cutting_gives_what_a_plain_search_gives),
        cmocka_unit_test(a_large_chunk_is_searched_whole),
        cmocka_unit_test(an_event_is_not_held_back),
        cmocka_unit_test(what_is_held_back_does_not_confirm_a_guess),
        cmocka_unit_test(a_binary_message_is_never_held_back),
        cmocka_unit_test(short_or_no_secrets_change_nothing),
        cmocka_unit_test(withheld_members_lose_their_values),
        cmocka_unit_test(heads_lose_cookies_and_secrets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

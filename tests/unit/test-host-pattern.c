#include "jaild/policy/host-pattern.h"
#include "tests/unit/policy-files.h"

static void names_have_one_spelling(void **state)
{
    static const char *const cases[][2] = {
        {"Example.ORG.", "example.org"},
        {"xn--bcher-kva.example", "xn--bcher-kva.example"},
        {"_acme.a-b.example", "_acme.a-b.example"},
        {"1password.com", "1password.com"},
        {"1.2.3.example", "1.2.3.example"},
        {"192.0.2.1", "192.0.2.1"},
        {"2001:DB8:0:0::1", "2001:db8::1"},
        {"::FFFF:a00:1", "::ffff:10.0.0.1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = host_name_canonical(cases[i][0], NULL);
        expect_match(name, cases[i][1]);
    }
}

static void other_names_are_refused(void **state)
{
    g_autofree char *label = g_strnfill(64, 'a');
    g_autofree char *whole = g_strdup_printf("%.63s.%.63s.%.63s.%.62s", label, label, label, label);
    const char *const names[] = {
        "",           ".",
        "a..b",       ".a",
        "a.b..",      "-a.b",
        "a b",        "a\n",
        "a%00.b",     "a\\b",
        "a/b",        "a:80",
        "*.a",        "bücher.example",
        "a。b",       "\xff",
        label,        whole,
        "127.1",      "2130706433",
        "0x7f.1",     "0X7F000001",
        "0177.0.0.1", "127.0.0.01",
        "127.0.0.1.", "1.2.3.4.5",
        "a.0x",       "256.1.1.1",
        "[::1]",      "fe80::1%eth0",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *name = host_name_canonical(names[i], &error);
        if (name)
            fail_msg("%s was read as %s", names[i], name);
        expect_match(error->message, "* is not a host name: *");
    }
}

static void authorities_split_and_join(void **state)
{
    static const char *const cases[][2] = {
        {"A.b:8443", "a.b:8443"},
        {"a.b.", "a.b"},
        {"[::1]:65535", "[::1]:65535"},
        {"[0::1]", "[::1]"},
        {"a:0"},
        {"a:65536"},
        {"a:"},
        {"a:+1"},
        {"a: 1"},
        {"a:1:2"},
        {"::1"},
        {"[a.b]"},
        {"[1.2.3.4]"},
        {"[::1]80"},
        {"[::1"},
        {":80"},
        {"u@a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        guint16 port = 0;
        g_autofree char *host = host_name_split(cases[i][0], &port, NULL);
        g_autofree char *joined = host ? host_name_join(host, port) : NULL;
        if (g_strcmp0(joined, cases[i][1]) != 0)
            fail_msg("%s was read as %s", cases[i][0], joined ? joined : "a mistake");
    }
}

static void patterns_are_canonical_or_say_what_is_wrong(void **state)
{
    static const char *const cases[][2] = {
        {"HTTPS://Docs.Example.org./", "docs.example.org:443"},
        {"http://a.b/X/", "a.b:80/X"},
        {"https://[::1]:8443/a/**/b", "[::1]:8443/a/**/b"},
        {"ssh://a.b", "*scheme other than*"},
        {"a.*.b", "*whole first label*"},
        {"*a.b", "*whole first label*"},
        {"*.1.2.3.4", "*wildcard before an IP address"},
        {"10.0.0.0/8", "*range of addresses*"},
        {"a.b/x?y=1", "*has a query*"},
        {"a.b/x/../y", "*more than one way*"},
        {"a.b/x**", "*inside a segment*"},
        {"https://me:hunter2@a.b",
         "a host is written without a user name or password, and only allow takes a @preset"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(HostPattern) pattern = host_pattern_parse(cases[i][0], &error);
        if (pattern)
            assert_string_equal(host_pattern_text(pattern), cases[i][1]);
        else
            expect_match(error->message, cases[i][1]);
    }
}

static void patterns_cover_whole_labels_and_their_ports(void **state)
{
    static const struct {
        const char *pattern, *host;
        guint16 port;
        bool covers;
    } cases[] = {
        {"*.example.org", "a.example.org", 443, true},
        {"*.example.org", "a.b.example.org", 80, true},
        {"*.example.org", "example.org", 443, false},
        {"*.example.org", "evilexample.org", 443, false},
        {"*.example.org", "a.example.org.evil", 443, false},
        {"example.org", "a.example.org", 443, false},
        {"example.org", "example.org", 8443, false},
        {"example.org:8443", "example.org", 8443, true},
        {"example.org:8443", "example.org", 443, false},
        {"https://example.org", "example.org", 80, false},
        {"*", "example.org", 443, true},
        {"*", "example.org", 22, false},
        {"*", "192.0.2.1", 443, false},
        {"*", "2001:db8::1", 443, false},
        {"*", "app.localhost", 443, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(HostPattern) pattern = host_pattern_parse(cases[i].pattern, NULL);
        g_autoptr(HostPattern) copy = host_pattern_copy(pattern);
        if (host_pattern_covers(copy, cases[i].host, cases[i].port) != cases[i].covers)
            fail_msg("%s against %s:%u", cases[i].pattern, cases[i].host, cases[i].port);
    }
}

static void expect_paths(const char *pattern, UrlPathMatch expected, const char *const *targets)
{
    for (size_t i = 0; targets[i]; i++) {
        if (url_path_match(pattern, targets[i]) != expected)
            fail_msg("%s against %.80s gave %d", pattern, targets[i], url_path_match(pattern, targets[i]));
    }
}

static void paths_match_on_whole_segments(void **state)
{
    expect_paths("/v1/shop", URL_PATH_MATCHES,
                 WORDS("/v1/shop", "/v1/shop/", "/v1/shop/a/b", "/v1/shop?x=/../;", "/v1/%73hop",
                       "/v1/shop/@a%2fb", "/v1/shop/.well-known"));
    expect_paths("/v1/shop", URL_PATH_DIFFERS, WORDS("/", "/v1", "/v1/shops", "/x/v1/shop", "/x?/v1/shop"));
    expect_paths("/*/*.git/info", URL_PATH_MATCHES, WORDS("/a/b.git/info/refs"));
    expect_paths("/*/*.git/info", URL_PATH_DIFFERS, WORDS("/a/b/c.git/info", "/a/b/info"));
    expect_paths("/a/**/z", URL_PATH_MATCHES, WORDS("/a/z", "/a/b/c/z/more"));
    expect_paths("/a/**/z", URL_PATH_DIFFERS, WORDS("/a/b/c", "/b/z"));
    expect_paths("/a/*", URL_PATH_DIFFERS, WORDS("/a", "/a/"));
    expect_paths("/@shop%2fui", URL_PATH_MATCHES, WORDS("/@shop%2fui", "/@shop%2Fui", "/%40shop%2fui/1.0.0"));
    expect_paths("/@shop*", URL_PATH_MATCHES, WORDS("/@shop%2fui", "/@shop/ui/-/ui-1.0.0.tgz"));
}

static void a_path_with_two_readings_is_unclear(void **state)
{
    g_autofree char *filler = g_strnfill(4096, 'a');
    g_autofree char *too_long = g_strconcat("/v1/shop/", filler, NULL);
    expect_paths("/v1/shop", URL_PATH_UNCLEAR,
                 WORDS("/v1/shop/../admin", "/v1/shop/..", "/x/../v1/shop", "/v1/./shop", "/v1/shop/%2e%2E/x",
                       "/v1/shop/..%2fx", "/v1/shop/%252e%252e/x", "/v1%2fshop", "/v1/shop\\..\\x",
                       "/v1/shop/%5c", "//v1/shop", "/v1//shop", "/v1/shop;a=b", "/v1/shop/..;/x",
                       "/v1/shop/%00", "/v1/shop/%zz", "/v1/shop/%c0%ae", "/V1/Shop", "/v1/shop.",
                       "/v1/shop%20", "/v1/shop/.. /x", "/v1/shop#", "*", "http://a/v1/shop", "", too_long));
    expect_paths("/*/*/git-upload-pack", URL_PATH_UNCLEAR, WORDS("/a/b%2fissues/git-upload-pack"));
    assert_int_equal(url_path_match("/v1", NULL), URL_PATH_UNCLEAR);
    assert_int_equal(url_path_match(NULL, "/a/../b"), URL_PATH_MATCHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_have_one_spelling),
        cmocka_unit_test(other_names_are_refused),
        cmocka_unit_test(authorities_split_and_join),
        cmocka_unit_test(patterns_are_canonical_or_say_what_is_wrong),
        cmocka_unit_test(patterns_cover_whole_labels_and_their_ports),
        cmocka_unit_test(paths_match_on_whole_segments),
        cmocka_unit_test(a_path_with_two_readings_is_unclear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

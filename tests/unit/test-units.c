#include "tests/unit/unit.h"

#include <string.h>

#include "common/units.h"

typedef bool (*Parse)(const char *text, guint64 *value, GError **error);

static void expect(Parse parse, const char *text, guint64 expected)
{
    guint64 value = 0;
    if (!parse(text, &value, NULL) || value != expected)
        fail_msg("\"%s\" gave %" G_GUINT64_FORMAT, text, value);
}

static void expect_refusal(Parse parse, const char *text, const char *cause)
{
    guint64 value = 0;
    g_autoptr(GError) error = NULL;
    if (parse(text, &value, &error) || !strstr(error->message, cause))
        fail_msg("\"%s\" gave %s", text, error ? error->message : "no error");
}

static void sizes_are_binary(void **state)
{
    const char *four[] = {"4G", "4GB", "4GiB", "4Gi", "4g", " 4 gb ", "4096M", "4.0G"};
    for (size_t i = 0; i < G_N_ELEMENTS(four); i++)
        expect(units_parse_size, four[i], 4ULL << 30);
    expect(units_parse_size, "1.5 G", 1536ULL << 20);
    expect(units_parse_size, "0.125G", 128ULL << 20);
    expect(units_parse_size, "18446744073709551615B", G_MAXUINT64);
}

static void doubtful_sizes_are_refused(void **state)
{
    expect_refusal(units_parse_size, "4096", "needs a unit");
    expect_refusal(units_parse_size, "16777216T", "too large");
    expect_refusal(units_parse_size, "18446744073709551616B", "too large");
    const char *malformed[] = {"", "G", "1,5G", "1.024M", "-1G", "4X", "4G4", "1.G", "1e3M", "1 024M"};
    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++)
        expect_refusal(units_parse_size, malformed[i], "is not a size");
}

static void durations(void **state)
{
    expect(units_parse_duration, "30", 30);
    expect(units_parse_duration, "90s", 90);
    expect(units_parse_duration, "1h30m", 5400);
    expect(units_parse_duration, "1 hour 30 min", 5400);
    expect(units_parse_duration, "1.5h", 5400);
    expect(units_parse_duration, "7d", 604800);
}

static void doubtful_durations_are_refused(void **state)
{
    expect_refusal(units_parse_duration, "1M", "minutes or months");
    expect_refusal(units_parse_duration, "0.5", "whole number of seconds");
    expect_refusal(units_parse_duration, "213503982334602d", "too large");
    expect_refusal(units_parse_duration, "213503982334601d23h", "too large");
    const char *malformed[] = {"", "1h30", "30m1h", "1m1m", "1:30", "-5", "5ms", "1,5h", "1 000"};
    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++)
        expect_refusal(units_parse_duration, malformed[i], "is not a duration");
}

static void moments(void **state)
{
    static const char *const cases[][2] = {
        {"10m", "2025-02-28T23:20:00Z"},
        {"2 days ago", "2025-02-26T23:30:00Z"},
        {"99999999d", "1970-01-01T00:00:00Z"},
        {"today", "2025-02-28T22:00:00Z"},
        {"Yesterday", "2025-02-27T22:00:00Z"},
        {"2025-01-31", "2025-01-30T22:00:00Z"},
        {"2025-01-31 09:30", "2025-01-31T07:30:00Z"},
        {"2025-01-31 09:30:15", "2025-01-31T07:30:15Z"},
        {"2025-01-31t09:30:00z", "2025-01-31T09:30:00Z"},
        {"2025-01-31T09:30:00.250-05:00", "2025-01-31T14:30:00.250000Z"},
        {"2025", NULL},
        {"", NULL},
        {"01-02-2025", NULL},
        {"01/02/2025", NULL},
        {"2025-02-30", NULL},
    };
    g_autoptr(GDateTime) now = g_date_time_new_from_iso8601("2025-03-01T01:30:00+02:00", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GDateTime) moment = units_parse_moment(cases[i][0], now, NULL);
        g_autoptr(GDateTime) utc = moment ? g_date_time_to_utc(moment) : NULL;
        g_autofree char *text = utc ? g_date_time_format_iso8601(utc) : NULL;
        if (g_strcmp0(text, cases[i][1]) != 0)
            fail_msg("\"%s\" gave %s", cases[i][0], text ? text : "an error");
    }
}

static void expect_text(char *owned, const char *expected)
{
    assert_string_equal(owned, expected);
    g_free(owned);
}

static void formatting(void **state)
{
    expect_text(units_format_size(0), "0B");
    expect_text(units_format_size(4ULL << 30), "4G");
    expect_text(units_format_size(1536ULL << 20), "1.5G");
    expect_text(units_format_size((1ULL << 30) - 1), "1023.9M");
    expect_text(units_format_duration(0), "0s");
    expect_text(units_format_duration(5400), "1h30m");
    expect_text(units_format_duration(86401), "1d1s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_binary), cmocka_unit_test(doubtful_sizes_are_refused),
        cmocka_unit_test(durations),        cmocka_unit_test(doubtful_durations_are_refused),
        cmocka_unit_test(moments),          cmocka_unit_test(formatting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

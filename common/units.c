#include "common/units.h"

#include <string.h>

#include "common/text.h"

enum {
    MAX_QUOTED = 60,
    MAX_DECIMALS = 6,
};

typedef struct {
    guint64 scale;
    const char *names[7]; /* the first is the one that we print */
} Unit;

/* Largest first. */
static const Unit size_units[] = {
    {1ULL << 40, {"T", "TB", "TiB", "Ti"}},
    {1ULL << 30, {"G", "GB", "GiB", "Gi"}},
    {1ULL << 20, {"M", "MB", "MiB", "Mi"}},
    {1ULL << 10, {"K", "KB", "KiB", "Ki"}},
    {1, {"B", "byte", "bytes"}},
    {0},
};

static const Unit duration_units[] = {
    {86400, {"d", "day", "days"}},
    {3600, {"h", "hr", "hrs", "hour", "hours"}},
    {60, {"m", "min", "mins", "minute", "minutes"}},
    {1, {"s", "sec", "secs", "second", "seconds"}},
    {0},
};

/* "1.5 G" is 15 / 10 of the unit "G". */
typedef struct {
    guint64 numerator;
    guint64 denominator;
    bool overflowed;
    char unit[8];
} Amount;

static bool refuse(GError **error, const char *text, const char *cause)
{
    g_autofree char *visible = text_visible_short(text, MAX_QUOTED);
    return fail(error, "\"%s\" %s", visible, cause);
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

static int read_digits(const char **at, Amount *amount)
{
    int count = 0;
    for (; g_ascii_isdigit(**at); ++*at, count++) {
        if (!g_uint64_checked_mul(&amount->numerator, amount->numerator, 10) ||
            !g_uint64_checked_add(&amount->numerator, amount->numerator, (guint64)(**at - '0')))
            amount->overflowed = true;
    }
    return count;
}

/* Reads a number, the letters after it, and the spaces around both. */
static bool read_amount(const char **at, Amount *amount)
{
    *amount = (Amount){.denominator = 1};
    *at = skip_spaces(*at);
    if (read_digits(at, amount) == 0)
        return false;
    if (**at == '.') {
        ++*at;
        bool has_whole_part = amount->numerator > 0;
        int decimals = read_digits(at, amount);
        /* In much of the world, 1.024 is a little over a thousand. */
        if (decimals == 0 || decimals > MAX_DECIMALS || (decimals == 3 && has_whole_part))
            return false;
        while (decimals-- > 0)
            amount->denominator *= 10;
    }
    *at = skip_spaces(*at);
    for (size_t i = 0; g_ascii_isalpha(**at) && i + 1 < sizeof amount->unit; i++)
        amount->unit[i] = *(*at)++;
    *at = skip_spaces(*at);
    return true;
}

static const Unit *find_unit(const Unit *units, const char *name)
{
    for (const Unit *unit = units; unit->scale; unit++) {
        for (size_t i = 0; unit->names[i]; i++) {
            if (g_ascii_strcasecmp(unit->names[i], name) == 0)
                return unit;
        }
    }
    return NULL;
}

/* Adds the amount to `total`, rounded down. False on overflow. */
static bool add_amount(guint64 *total, const Amount *amount, guint64 scale)
{
    guint64 whole = 0;
    guint64 fraction = amount->numerator % amount->denominator * scale / amount->denominator;
    return !amount->overflowed &&
           g_uint64_checked_mul(&whole, amount->numerator / amount->denominator, scale) &&
           g_uint64_checked_add(total, *total, whole) && g_uint64_checked_add(total, *total, fraction);
}

bool units_parse_size(const char *text, guint64 *bytes, GError **error)
{
    static const char expected[] = "is not a size such as 512M, 4G or 1.5G";
    const char *at = text;
    Amount amount;
    if (!read_amount(&at, &amount) || *at)
        return refuse(error, text, expected);
    if (!amount.unit[0])
        return refuse(error, text, "needs a unit, as in 512M or 4G");
    const Unit *unit = find_unit(size_units, amount.unit);
    if (!unit)
        return refuse(error, text, expected);

    guint64 total = 0;
    if (!add_amount(&total, &amount, unit->scale))
        return refuse(error, text, "is too large");
    *bytes = total;
    return true;
}

bool units_parse_duration(const char *text, guint64 *seconds, GError **error)
{
    static const char expected[] = "is not a duration such as 90s, 30m, 1h30m or 7d";
    const Unit *allowed = duration_units;
    guint64 total = 0;
    const char *at = text;
    do {
        Amount amount;
        if (!read_amount(&at, &amount))
            return refuse(error, text, expected);
        if (strcmp(amount.unit, "M") == 0)
            return refuse(error, text, "could mean minutes or months; write m for minutes or d for days");
        bool is_bare_number = !amount.unit[0] && !*at && allowed == duration_units;
        const Unit *unit = find_unit(allowed, is_bare_number ? "s" : amount.unit);
        if (!unit)
            return refuse(error, text, expected);
        /* Rounding could turn a short time limit into 0, which is none. */
        if (amount.numerator % amount.denominator * unit->scale % amount.denominator != 0)
            return refuse(error, text, "is not a whole number of seconds");
        if (!add_amount(&total, &amount, unit->scale))
            return refuse(error, text, "is too large");
        allowed = unit + 1;
    } while (*at);
    *seconds = total;
    return true;
}

static GDateTime *start_of_day(GDateTime *now, int days_ago)
{
    g_autoptr(GDateTime) day = g_date_time_add_days(now, -days_ago);
    return g_date_time_new(g_date_time_get_timezone(now), g_date_time_get_year(day),
                           g_date_time_get_month(day), g_date_time_get_day_of_month(day), 0, 0, 0);
}

/* GLib reads ISO 8601 only when it is complete to the second. */
static GDateTime *parse_date(const char *text, GTimeZone *zone)
{
    g_autoptr(GString) whole = g_string_new(text);
    g_string_ascii_up(whole);
    if (whole->len == strlen("2025-01-31"))
        g_string_append(whole, "T00:00:00");
    else if (whole->len == strlen("2025-01-31 09:30"))
        g_string_append(whole, ":00");
    return g_date_time_new_from_iso8601(whole->str, zone);
}

static GDateTime *parse_duration_ago(char *text, GDateTime *now)
{
    if (g_str_has_suffix(text, " ago"))
        text[strlen(text) - strlen(" ago")] = '\0';
    /* A bare number could as well be a year or a Unix time. */
    guint64 seconds = 0;
    if (!text[strspn(text, "0123456789")] || !units_parse_duration(text, &seconds, NULL))
        return NULL;
    return g_date_time_add_seconds(now, -(double)MIN(seconds, (guint64)g_date_time_to_unix(now)));
}

GDateTime *units_parse_moment(const char *text, GDateTime *now, GError **error)
{
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    if (g_ascii_strcasecmp(trimmed, "today") == 0)
        return start_of_day(now, 0);
    if (g_ascii_strcasecmp(trimmed, "yesterday") == 0)
        return start_of_day(now, 1);

    GDateTime *moment = strchr(trimmed, '-') ? parse_date(trimmed, g_date_time_get_timezone(now))
                                             : parse_duration_ago(trimmed, now);
    if (!moment)
        refuse(error, text,
               "is not a time such as 10m, 2h, 7d, today, yesterday, 2025-01-31 or 2025-01-31T09:30:00Z");
    return moment;
}

char *units_format_size(guint64 bytes)
{
    const Unit *unit = size_units;
    while (unit->scale > 1 && bytes < unit->scale)
        unit++;
    guint64 whole = bytes / unit->scale;
    guint64 rest = bytes % unit->scale;
    if (rest == 0)
        return g_strdup_printf("%" G_GUINT64_FORMAT "%s", whole, unit->names[0]);
    return g_strdup_printf("%" G_GUINT64_FORMAT ".%d%s", whole, (int)(rest * 10 / unit->scale),
                           unit->names[0]);
}

char *units_format_duration(guint64 seconds)
{
    GString *text = g_string_new(seconds == 0 ? "0s" : "");
    for (const Unit *unit = duration_units; unit->scale; unit++) {
        if (seconds >= unit->scale)
            g_string_append_printf(text, "%" G_GUINT64_FORMAT "%s", seconds / unit->scale, unit->names[0]);
        seconds %= unit->scale;
    }
    return g_string_free(text, FALSE);
}

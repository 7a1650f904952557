#include "tests/unit/played-jail.h"

#include "common/dirs.h"
#include "common/files.h"
#include "jaild/files/host-side.h"
#include "jaild/journal/limits.h"
#include "jaild/journal/only-copies.h"
#include "jaild/journal/undo.h"
#include "tests/unit/policy-files.h"

#define AGE_ALL "touch -d '15 days ago' ../agent-jail/journals/*/*"

static void end(PlayedJail *jail)
{
    journal_mark_ended(jail->journal);
    played_clear(jail);
}

static void run_empty(const char *id)
{
    PlayedJail jail = played_start(id);
    end(&jail);
}

/* Its journal takes a little over 400K. */
static PlayedJail run_large(const char *id)
{
    played_shell("head -c 400K /dev/urandom >large");
    PlayedJail jail = played_start(id);
    played_delete(&jail, "large", USERS_IN_GIT);
    return jail;
}

static void run_and_end_large(const char *id)
{
    PlayedJail jail = run_large(id);
    end(&jail);
}

static void configure(const char *text)
{
    assert_true(files_write_text("agent-jail", "config", text, NULL));
}

static const char *apply(void)
{
    limits_apply();
    return played_shell("echo $(ls -A ../agent-jail/journals)");
}

static void the_oldest_go_first_and_the_latest_stays(void **state)
{
    run_and_end_large("d.1");
    run_and_end_large("c.1");
    run_and_end_large("b.1");
    run_and_end_large("a.1");
    assert_string_equal(apply(), "a.1 b.1 c.1 d.1");
    configure("[files]\njournal-size = 1M\n");
    assert_string_equal(apply(), "a.1 b.1");
    played_shell("head -c 2M /dev/urandom >huge");
    PlayedJail jail = played_start("e.1");
    played_delete(&jail, "huge", USERS_IN_GIT);
    end(&jail);
    assert_string_equal(apply(), "e.1");
}

static void age_spares_what_is_held_running_or_unknown(void **state)
{
    run_and_end_large("old.1");
    run_and_end_large("held.1");
    run_and_end_large("newer.1");
    PlayedJail crashed = run_large("crashed.1");
    played_clear(&crashed);
    played_shell(
        "cd ../agent-jail/journals; sed -i 's/^(1,/(2,/' newer.1/about; mkdir -p .removed-x.1/content");
    played_shell(AGE_ALL);
    run_and_end_large("recent.1");
    g_autoptr(Journal) held = journal_find("held", ".", NULL);
    configure("[files]\njournal-age = 16d\n");
    assert_string_equal(apply(), "crashed.1 held.1 newer.1 old.1 recent.1");
    configure("[files]\njournal-age = soon\n");
    assert_string_equal(apply(), "crashed.1 held.1 newer.1 old.1 recent.1");
    configure("");
    assert_string_equal(apply(), "crashed.1 held.1 newer.1 recent.1");
    g_clear_pointer(&held, journal_free);
    assert_string_equal(apply(), "crashed.1 newer.1 recent.1");
}

static void empty_journals_do_not_pile_up(void **state)
{
    run_and_end_large("shop.1");
    run_empty("shop.2");
    run_empty("shop.3");
    assert_string_equal(apply(), "shop.1 shop.3");
    for (int i = 0; i < 3 * LIMITS_EMPTY_JOURNALS; i++) {
        g_autofree char *id = g_strdup_printf("job%d.1", i);
        run_empty(id);
    }
    limits_apply();
    g_autoptr(GPtrArray) journals = journal_list();
    assert_int_equal(journals->len, LIMITS_EMPTY_JOURNALS + 3);
    g_autoptr(Journal) named = journal_find("shop", ".", NULL);
    assert_string_equal(named->id, "shop.3");
}

static void a_prompt_that_outlives_its_jail_keeps_the_journal(void **state)
{
    PlayedJail jail = played_start("shop.1");
    g_autoptr(JailFolder) folder = folder_create("shop", &jail.journal->project, NULL);
    g_autoptr(Policy) policy = policy_files_load_user("");
    HostSide *side = host_side_new(&(HostSide){.folder = folder, policy}, jail.journal->id, NULL);
    assert_non_null(side);
    end(&jail);
    run_empty("shop.2");
    assert_string_equal(apply(), "shop.1 shop.2");
    host_side_unref(side);
    assert_string_equal(apply(), "shop.2");
}

static void undo_all(const char *id, bool force)
{
    g_autoptr(Journal) journal = journal_open(id, NULL);
    g_autoptr(Undo) undo = undo_plan(journal, &(UndoRequest){.force = force}, NULL);
    assert_true(undo && undo_apply(undo, NULL));
}

static void only_copies_outlast_the_limits_and_are_told_once(void **state)
{
    played_shell("mkdir d; for name in d/notes draft moved back; do echo my $name >$name; done");
    PlayedJail jail = run_large("shop.1");
    played_delete(&jail, "d/notes", USERS_ONLY_COPY);
    played_delete(&jail, "d", 0);
    played_change(&jail, "draft", USERS_ONLY_COPY | RECORD_ERASED, "echo second >draft");
    played_change(&jail, "draft", RECORD_ONLY_COPY | RECORD_ERASED, "echo the third >draft");
    played_delete(&jail, "back", USERS_ONLY_COPY);
    played_move(&jail, "moved", "elsewhere", RECORD_FOREIGN);
    played_delete(&jail, "elsewhere", RECORD_ONLY_COPY);
    end(&jail);
    played_shell("echo my back >back; " AGE_ALL);

    assert_string_equal(apply(), "shop.1");
    assert_string_equal(played_shell("cat ../agent-jail/journals/shop.1/content/* | sort"),
                        "my d/notes\nmy draft\nmy moved");
    const char *mail = played_mail();
    assert_non_null(strstr(mail, "only copy of d/notes, draft, elsewhere is still kept in /"));
    assert_non_null(
        strstr(mail, "`jailctl undo shop.1 [PATH]` restores it, and `jailctl forget shop.1` releases it"));
    played_shell(AGE_ALL);
    assert_string_equal(apply(), "shop.1");
    assert_string_equal(played_mail(), "");

    undo_all("shop.1", false);
    assert_string_equal(played_shell("cat d/notes draft elsewhere; ls"),
                        "my d/notes\nmy draft\nmy moved\nback\nd\ndraft\nelsewhere");
    played_shell(AGE_ALL);
    assert_string_equal(apply(), "");
}

static void an_edit_that_an_undo_overwrote_is_an_only_copy(void **state)
{
    played_shell("echo committed >file");
    PlayedJail jail = played_start("shop.1");
    played_change(&jail, "file", USERS_IN_GIT, "echo agents >file");
    end(&jail);
    played_shell("echo my own edit >file");
    undo_all("shop.1", true);
    assert_string_equal(played_shell("cat file; " AGE_ALL), "committed");
    assert_string_equal(apply(), "shop.1");
    undo_all("shop.1", false);
    assert_string_equal(played_shell("cat file"), "my own edit");
}

static void each_of_the_users_versions_counts(void **state)
{
    played_shell("echo first >a; echo other >b");
    g_auto(PlayedJail) jail = played_start("shop.1");
    played_change(&jail, "a", USERS_ONLY_COPY, "echo agents >a");
    played_shell("echo second >a");
    played_delete(&jail, "a", USERS_ONLY_COPY);
    played_move(&jail, "b", "a", RECORD_FOREIGN);
    played_delete(&jail, "a", RECORD_ONLY_COPY);
    g_autoptr(GPtrArray) copies = only_copies_find(jail.journal, NULL);
    assert_true(only_copies_keep(jail.journal, copies, NULL));
    g_autoptr(GPtrArray) again = only_copies_find(jail.journal, NULL);
    assert_int_equal(again->len, 3);
    assert_string_equal(played_shell("cat ../agent-jail/journals/shop.1/content/* | sort"),
                        "first\nother\nsecond");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_folder_test(the_oldest_go_first_and_the_latest_stays),
        scratch_folder_test(age_spares_what_is_held_running_or_unknown),
        scratch_folder_test(empty_journals_do_not_pile_up),
        policy_files_test(a_prompt_that_outlives_its_jail_keeps_the_journal),
        scratch_folder_test(only_copies_outlast_the_limits_and_are_told_once),
        scratch_folder_test(an_edit_that_an_undo_overwrote_is_an_only_copy),
        scratch_folder_test(each_of_the_users_versions_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

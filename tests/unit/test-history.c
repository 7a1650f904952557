#include "tests/unit/scratch-folder.h"

#include <stdio.h>

#include "common/files.h"
#include "jaild/journal/by-host.h"
#include "jaild/journal/undo.h"

#define FILE_OF(inode, size) ((FileState){S_IFREG | 0644, inode, 0, size, size})
#define NOTHING ((FileState){0})

static Journal *new_journal(void)
{
    g_autofree char *worktree = g_canonicalize_filename("shop", NULL);
    assert_int_equal(g_mkdir_with_parents(worktree, 0755), 0);
    Journal *journal =
        journal_create("shop.000000", "shop", &(Project){worktree, worktree, NULL, worktree}, NULL);
    assert_non_null(journal);
    return journal;
}

/* Each record's time is its number, from 1. */
static JournalHistory *sum_up(Record **records, size_t count, gint64 since)
{
    HistoryReader *reader = journal_history_begin(&(Journal){.started = 0}, since);
    for (size_t i = 0; i < count; i++) {
        records[i]->time = (gint64)i + 1;
        journal_history_note(reader, records[i]);
    }
    return journal_history_end(reader);
}
#define SUM_UP(records, since) sum_up(records, G_N_ELEMENTS(records), since)
#define BEFORE(name, ...) (&(Record){RECORD_BEFORE, .path = (name), .state = __VA_ARGS__})
#define AFTER(name, ...) (&(Record){RECORD_AFTER, .path = (name), .state = __VA_ARGS__})
#define REF(name, old, new) (&(Record){RECORD_REF, .path = (name), .from = (old), .to = (new)})

static void test_content_follows_a_renamed_file(void **state)
{
    Record *records[] = {
        BEFORE("a", FILE_OF(1, 5)),
        BEFORE("b", NOTHING),
        AFTER("a", NOTHING),
        AFTER("b", FILE_OF(1, 5)),
        BEFORE("b", FILE_OF(1, 5), .content = "first"),
        AFTER("b", FILE_OF(1, 6)),
        BEFORE("b", FILE_OF(1, 6), .content = "second"),
    };
    g_autoptr(JournalHistory) history = SUM_UP(records, 0);
    const HistoryPath *a = journal_history_path(history, "a"), *b = journal_history_path(history, "b");
    assert_string_equal(a->then_file->content, "first");
    assert_ptr_equal(a->renamed_to, b);
    assert_int_equal(b->unfinished, 7);

    /* A time in the middle of the rename finds the file under one of its names. */
    for (gint64 since = 2; since <= 5; since++) {
        g_autoptr(JournalHistory) later = SUM_UP(records, since);
        assert_int_equal(later->paths->len, 1);
        assert_string_equal(journal_history_path(later, "b")->then_file->content, "first");
    }
}

static void test_a_later_file_with_the_same_identity_is_another(void **state)
{
    Record *records[] = {
        BEFORE("a", FILE_OF(1, 5), .flags = RECORD_LAST_NAME | RECORD_NOT_KEPT),
        AFTER("a", NOTHING),
        BEFORE("b", NOTHING),
        AFTER("b", FILE_OF(1, 0)),
        BEFORE("b", FILE_OF(1, 0), .content = "b's"),
        AFTER("b", FILE_OF(1, 5)),
    };
    g_autoptr(JournalHistory) history = SUM_UP(records, 0);
    const HistoryPath *a = journal_history_path(history, "a");
    assert_true(a->then_file->is_lost);
    assert_null(a->then_file->content);
    assert_null(a->renamed_to);
}

static void test_short_lived_files_take_no_memory(void **state)
{
    Record *records[] = {
        BEFORE("a.o", NOTHING),
        AFTER("a.o", FILE_OF(1, 0)),
        BEFORE("a.o", FILE_OF(1, 9), .flags = RECORD_LAST_NAME),
        AFTER("a.o", NOTHING),
    };
    g_autoptr(JournalHistory) history = SUM_UP(records, 0);
    assert_int_equal(g_hash_table_size(history->by_path) + g_hash_table_size(history->files), 0);
}

static void test_refs_have_net_moves(void **state)
{
    Record *records[] = {
        REF("refs/heads/back", "1", "2"),  REF("refs/heads/back", "2", "1"),
        REF("refs/heads/mixed", "1", "2"), REF("refs/heads/mixed", "3", "4"),
        REF("refs/heads/new", NULL, "1"),  REF("refs/heads/new", "1", "2"),
        REF("undo", NULL, "begins"),       REF("undo", NULL, "begins"),
        REF("index/a", "100644 1", NULL),  REF("undo", NULL, "ends"),
    };
    g_autoptr(JournalHistory) history = SUM_UP(records, 0);
    assert_int_equal(history->refs->len, 2);
    const HistoryRef *mixed = history->refs->pdata[0], *new = history->refs->pdata[1];
    assert_true(mixed->user_changed && !new->user_changed);
    assert_null(new->from);
    assert_string_equal(new->to, "2");
    assert_string_equal(((HistoryRef *)history->index->pdata[0])->name, "a");
    assert_int_equal(history->last_undo, 7);
    assert_true(history->last_undo_moved_refs);
}

static void write_journalled(const Journal *journal, const char *path, const char *text)
{
    g_autoptr(JournalWriter) writer = writer_open(journal->path, JOURNAL_NO_LIMIT, NULL);
    g_autoptr(Store) worktree = store_new("shop", NULL, 0, NULL);
    assert_int_equal(by_host_note_before(writer, worktree, path, RECORD_FOREIGN, true), 0);
    assert_true(files_write_text("shop", path, text, NULL));
    assert_int_equal(by_host_note_after(writer, worktree, path, 0), 0);
}

static guint undo(const Journal *journal, const UndoRequest *request)
{
    g_autoptr(Undo) plan = undo_plan(journal, request, NULL);
    assert_true(plan && undo_apply(plan, NULL));
    const GPtrArray *items = undo_items(plan);
    for (guint i = 0; i < items->len; i++)
        assert_null(((UndoItem *)items->pdata[i])->obstacle);
    return items->len;
}

static void assert_holds(const char *path, const char *expected)
{
    g_autofree char *text = files_read_beneath("shop", path, 100);
    assert_string_equal(text ? text : "nothing", expected);
}

static void test_a_write_by_the_host_is_undone_and_redone(void **state)
{
    g_autoptr(Journal) journal = new_journal();
    assert_true(files_write_text("shop", ".envrc", "old", NULL));
    write_journalled(journal, ".envrc", "new");
    write_journalled(journal, "added", "new");

    assert_int_equal(undo(journal, &(UndoRequest){.paths = (const char *const[]){".envrc", NULL}}), 1);
    assert_holds(".envrc", "old");
    assert_int_equal(undo(journal, &(UndoRequest){0}), 1);
    assert_holds("added", "nothing");
    assert_int_equal(undo(journal, &(UndoRequest){0}), 0);
    assert_int_equal(undo(journal, &(UndoRequest){.is_redo = true}), 1);
    assert_holds("added", "new");
    assert_holds(".envrc", "old");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_content_follows_a_renamed_file),
        cmocka_unit_test(test_a_later_file_with_the_same_identity_is_another),
        cmocka_unit_test(test_short_lived_files_take_no_memory),
        cmocka_unit_test(test_refs_have_net_moves),
        scratch_folder_test(test_a_write_by_the_host_is_undone_and_redone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

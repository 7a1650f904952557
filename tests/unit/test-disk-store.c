#include <sys/stat.h>
#include <sys/time.h>

#include "jaild/vm/disk-store.h"
#include "tests/unit/policy-files.h"

#define SIZE ((guint64)64 << 20)

static GPtrArray *notices;

static int enter(void **state)
{
    notices = g_ptr_array_new_with_free_func(g_free);
    return scratch_folder_enter(state) == 0 && g_setenv("XDG_CACHE_HOME", *state, TRUE) ? mkdir("shop", 0700)
                                                                                        : -1;
}

static int leave(void **state)
{
    g_ptr_array_unref(notices);
    return scratch_folder_leave(state);
}

/* Leaves a mark at the end of the disk, and says whether it was there. */
static bool was_used(const char *worktree, const char *image)
{
    g_autoptr(KeptDisk) disk = disk_store_take(worktree, image, SIZE, notices);
    assert_non_null(disk);
    autofd int fd = open(disk->path, O_RDWR | O_CLOEXEC);
    char mark = 0;
    assert_int_equal(pread(fd, &mark, 1, SIZE - 1), 1);
    assert_int_equal(pwrite(fd, "x", 1, SIZE - 1), 1);
    return mark == 'x';
}

static char *path_of(const char *worktree)
{
    g_autoptr(KeptDisk) disk = disk_store_take(worktree, "debian", SIZE, notices);
    return g_strdup(disk->path);
}

static void expect_refusal(guint64 bytes, const char *pattern)
{
    assert_null(disk_store_take("shop", "debian", bytes, notices));
    expect_match(notices->pdata[notices->len - 1], pattern);
}

static void a_disk_belongs_to_one_worktree_and_image(void **state)
{
    assert_int_equal(mkdir("other", 0700), 0);
    assert_false(was_used("shop", "debian") || was_used("shop", "nixos") || was_used("other", "debian"));
    assert_true(was_used("shop", "debian"));
    assert_true(rmdir("shop") == 0 && mkdir("shop", 0700) == 0);
    assert_false(was_used("shop", "debian"));
    assert_true(was_used("other", "debian"));
    assert_int_equal(notices->len, 0);
}

static void two_jails_never_share_one(void **state)
{
    g_autoptr(KeptDisk) disk = disk_store_take("shop", "debian", SIZE, notices);
    expect_refusal(SIZE, "*goes without*another jail has it");
    assert_int_equal(rmdir("shop"), 0);
    disk_store_sweep();
    assert_int_equal(access(disk->path, F_OK), 0);
}

static void one_that_cannot_be_used_stays_until_it_is_deleted(void **state)
{
    g_autofree char *path = path_of("shop");
    expect_refusal(SIZE / 2, "*it can hold 64M, and [jail] disk is now 32M; `jailctl reset`*");
    assert_int_equal(truncate(path, 5000), 0);
    expect_refusal(SIZE, "*debian.img is damaged; `jailctl reset`*");
    guint64 freed = 0;
    assert_true(disk_store_delete("shop", &freed, NULL));
    assert_in_range(freed, 1, 1 << 20);
    assert_false(was_used("shop", "debian"));
}

static void disks_do_not_pile_up(void **state)
{
    assert_true(mkdir("gone", 0700) == 0 && mkdir("idle", 0700) == 0 &&
                g_mkdir_with_parents("drive/a", 0700) == 0);
    g_autofree char *in_use = path_of("shop"), *gone = path_of("gone"), *idle = path_of("idle");
    g_autofree char *unplugged = path_of("drive/a");
    assert_true(rmdir("gone") == 0 && rename("drive", "elsewhere") == 0);
    g_autofree char *record = g_canonicalize_filename("../worktree", idle);
    struct timeval long_ago = {.tv_sec = time(NULL) - 91L * 86400};
    assert_int_equal(utimes(record, (struct timeval[]){long_ago, long_ago}), 0);
    disk_store_sweep();
    assert_true(access(in_use, F_OK) == 0 && access(unplugged, F_OK) == 0);
    assert_true(access(gone, F_OK) != 0 && access(record, F_OK) != 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_disk_belongs_to_one_worktree_and_image, enter, leave),
        cmocka_unit_test_setup_teardown(two_jails_never_share_one, enter, leave),
        cmocka_unit_test_setup_teardown(one_that_cannot_be_used_stays_until_it_is_deleted, enter, leave),
        cmocka_unit_test_setup_teardown(disks_do_not_pile_up, enter, leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/scratch-folder.h"

#include <stdio.h>

#include "jailctl/table.h"

static const char *const fields[] = {"name", "id", "started", NULL};

static void expect_output(const char *json, bool as_json, const char *expected)
{
    g_autoptr(JsonNode) rows = json_from_string(json, NULL);
    fflush(stdout);
    autofd int saved = dup(STDOUT_FILENO);
    autofd int file = open("output", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, STDOUT_FILENO);
    int status = table_print(json_node_get_array(rows), fields, as_json);
    dup2(saved, STDOUT_FILENO);

    g_autofree char *output = NULL;
    assert_int_equal(status, 0);
    assert_true(g_file_get_contents("output", &output, NULL, NULL));
    assert_string_equal(output, expected);
}

static void an_empty_list(void **state)
{
    expect_output("[]", false, "NAME  ID  STARTED\n");
    expect_output("[]", true, "[]\n");
}

static void columns_line_up_by_width_on_screen(void **state)
{
    expect_output("[{\"name\": \"日本語\", \"id\": 1, \"started\": \"2025-01-31T23:30:00.000Z\"},"
                  " {\"name\": \"e\u0301\", \"id\": 1234, \"started\": null}, {\"name\": \"\\u001b[m\"}]",
                  false,
                  "NAME    ID    STARTED\n"
                  "日本語  1     2025-02-01 01:30:00\n"
                  "e\u0301       1234  -\n"
                  "\\x1b[m  -     -\n");
}

static void json_is_passed_on_whole(void **state)
{
    expect_output("[{\"id\": 1, \"other\": \"\\u001f\"}, {\"id\": null}]", true,
                  "[\n{\"id\":1,\"other\":\"\\u001f\"},\n{\"id\":null}\n]\n");
}

int main(void)
{
    g_setenv("TZ", "EET-2", TRUE);
    const struct CMUnitTest tests[] = {
        scratch_folder_test(an_empty_list),
        scratch_folder_test(columns_line_up_by_width_on_screen),
        scratch_folder_test(json_is_passed_on_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

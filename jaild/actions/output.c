#include "jaild/actions/output.h"

#include "jaild/gate/answer.h"

/* Each piece is a line of the story, so the smallest must not be free. */
#define PIECE_COST 8

struct Output {
    Story *story;
    size_t room;
    GByteArray *tails[2]; /* of the output, and of the errors */
    guint64 dropped;
    bool is_cut;
};

Output *output_new(Story *story)
{
    return g_memdup2(&(Output){story, OUTPUT_HEAD_BYTES, .tails = {g_byte_array_new(), g_byte_array_new()}},
                     sizeof(Output));
}

static void tell(const Output *output, bool is_errors, const guint8 *bytes, size_t length)
{
    g_autoptr(GString) answer = g_string_new(NULL);
    answer_output(answer, is_errors, bytes, length);
    story_tell(output->story, answer->str);
}

void output_add(Output *output, bool is_errors, const guint8 *bytes, size_t length)
{
    size_t now = MIN(length, output->room);
    tell(output, is_errors, bytes, now);
    output->room -= MIN(output->room, MAX(now, PIECE_COST));
    if (now < length && !output->is_cut)
        story_say("the output is cut here; its end follows when the action is over.", output->story);
    output->is_cut |= now < length;

    GByteArray *tail = g_byte_array_append(output->tails[is_errors], bytes + now, (guint)(length - now));
    guint excess = tail->len - MIN(tail->len, OUTPUT_TAIL_BYTES);
    if (excess > 0)
        g_byte_array_remove_range(tail, 0, excess);
    output->dropped += excess;
}

void output_finish(Output *output)
{
    g_autofree char *sentence =
        g_strdup_printf("%" G_GUINT64_FORMAT " bytes of output are left out.", output->dropped);
    if (output->dropped > 0)
        story_say(sentence, output->story);
    for (size_t i = 0; i < G_N_ELEMENTS(output->tails); i++) {
        tell(output, i == 1, output->tails[i]->data, output->tails[i]->len);
        g_byte_array_unref(output->tails[i]);
    }
    g_free(output);
}

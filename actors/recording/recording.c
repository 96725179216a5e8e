#include "actors/recording/recording.h"

#include <string.h>

#include "common/base/each.h"
#include "common/pipeline/pipeline.h"
#include "common/protocol/shape_json.h"

#define DAMAGED "it is cut short or damaged; export the run again"

struct recording *recording_create(void)
{
    struct recording *recording = g_new(struct recording, 1);
    *recording = (struct recording){arena_create(), .turns = g_ptr_array_new(),
                                    .blobs = g_hash_table_new(g_str_hash, g_str_equal)};
    return recording;
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    g_ptr_array_unref(recording->turns);
    g_hash_table_unref(recording->blobs);
    arena_destroy(recording->arena);
    g_free(recording);
}

const struct blob *recording_find_blob(const struct recording *recording,
                                       bool (*visit)(void *context, const struct blob *blob),
                                       void *context)
{
    const struct blob *found =
        blob_find((struct part){recorded_run_shape(), &recording->run}, visit, context);
    for (guint i = 0; !found && i < recording->turns->len; i++)
        found = blob_find((struct part){recorded_turn_shape(), recording->turns->pdata[i]}, visit,
                          context);
    return found;
}

/* Takes the value. */
static void write_line(json_t *value, GString *file)
{
    g_autofree char *line = json_to_line(value);
    g_string_append(file, line);
    json_decref(value);
}

char *recording_to_text(const struct recording *recording)
{
    GString *file = g_string_new(NULL);
    write_line(shape_to_json(recorded_run_shape(), &recording->run), file);
    EACH_IN (const struct recorded_turn, turn, recording->turns)
        write_line(shape_to_json(recorded_turn_shape(), turn), file);
    g_autoptr(GList) hashes =
        g_list_sort(g_hash_table_get_keys(recording->blobs), (GCompareFunc)g_strcmp0);
    for (const GList *hash = hashes; hash; hash = hash->next) {
        const struct bytes *content = g_hash_table_lookup(recording->blobs, hash->data);
        g_autofree char *encoded = g_base64_encode(content->data, content->size);
        write_line(json_pack("{ss}", "blob", encoded), file);
    }
    return g_string_free(file, FALSE);
}

static int read_run(struct recording *recording, json_t *line, struct error *err)
{
    const json_t *format = json_object_get(line, "troupe_recording");
    if (!format)
        return error_set(err, "it is not a file that `troupe export` wrote");
    if (json_integer_value(format) != RECORDING_FORMAT)
        return error_set(err, "it was exported by a later version of troupe; upgrade this one");
    if (shape_from_json(line, recorded_run_shape(), &recording->run, recording->arena, err) < 0)
        return -1;
    return pipeline_check(recording->run.pipeline, err);
}

static int read_turn(struct recording *recording, json_t *line, struct error *err)
{
    struct recorded_turn *turn = arena_new(recording->arena, struct recorded_turn, 1);
    g_ptr_array_add(recording->turns, turn);
    return shape_from_json(line, recorded_turn_shape(), turn, recording->arena, err);
}

static int read_blob(struct recording *recording, const json_t *line, struct error *err)
{
    const char *encoded = json_string_value(json_object_get(line, "blob"));
    if (!encoded)
        return error_set(err, "only blobs may follow the turns");
    struct bytes *content = arena_new(recording->arena, struct bytes, 1);
    content->data = arena_adopt(recording->arena, g_base64_decode(encoded, &content->size));
    g_hash_table_insert(recording->blobs, (char *)blob_of(*content, recording->arena).hash,
                        content);
    return 0;
}

static int read_line(struct recording *recording, struct bytes text, struct error *err)
{
    json_error_t problem;
    g_autoptr(json_t) line = json_read_bytes(text.data, text.size, 0, &problem);
    if (!recording->run.pipeline)
        return read_run(recording, line, err);
    if (!line)
        return error_set(err, DAMAGED);
    return recording->turns->len < recording->run.turns ? read_turn(recording, line, err)
                                                        : read_blob(recording, line, err);
}

static bool has_blob(void *recording, const struct blob *blob)
{
    return g_hash_table_contains(((const struct recording *)recording)->blobs, blob->hash);
}

struct recording *recording_from_text(struct bytes text, struct error *err)
{
    g_autoptr(Recording) recording = recording_create();
    const char *line = text.data;
    for (size_t number = 1, left = text.size; left; number++) {
        const char *newline = memchr(line, '\n', left);
        size_t size = newline ? (size_t)(newline + 1 - line) : left;
        bool is_empty = size <= strlen("\r\n") && g_ascii_isspace(*line);
        if (!is_empty && read_line(recording, (struct bytes){line, size}, err) < 0) {
            error_set(err, "line %zu: %s", number, err->text);
            return NULL;
        }
        line += size;
        left -= size;
    }
    if (recording->run.pipeline && recording->turns->len == recording->run.turns &&
        !recording_find_blob(recording, has_blob, recording))
        return g_steal_pointer(&recording);
    error_set(err, DAMAGED);
    return NULL;
}

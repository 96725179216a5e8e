#include "tests/unit/loader/fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/money.h"

struct fixture fixture;

int fixture_setup(UNUSED void **state)
{
    g_autofree char *directory = g_dir_make_tmp("troupe-test-XXXXXX", NULL);
    assert_non_null(directory);
    fixture = (struct fixture){.directory = realpath(directory, NULL), .arena = arena_create()};
    set_day("2026-08-21");
    return chdir(directory);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

int fixture_teardown(UNUSED void **state)
{
    g_autofree char *directory = fixture.directory;
    arena_destroy(fixture.arena);
    g_strfreev((char **)fixture.options.environment);
    return chdir("/") || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const char *text, int mode)
{
    g_autofree char *parent = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(parent, 0700), 0);
    remove(path); /* rewriting a file in place can wait for the disk */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

void set_variable(const char *name, const char *value)
{
    fixture.options.environment =
        g_environ_setenv((char **)fixture.options.environment, name, value, TRUE);
}

void set_day(const char *day)
{
    g_autofree char *midnight = g_strconcat(day, "T00:00:00Z", NULL);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(midnight, NULL);
    fixture.options.now_ms = g_date_time_to_unix(time) * 1000;
}

const struct pipeline *try_path(const char *path)
{
    fixture.err.text[0] = '\0';
    return pipeline_file_load(path, &fixture.options, fixture.arena, &fixture.err);
}

const struct pipeline *try_text(const char *text)
{
    write_file("p.yaml", text, 0600);
    return try_path("p.yaml");
}

const struct pipeline *load_path(const char *path)
{
    const struct pipeline *pipeline = try_path(path);
    assert_string_equal(fixture.err.text, "");
    g_assert(pipeline);
    return pipeline;
}

const struct pipeline *load_text(const char *text)
{
    write_file("p.yaml", text, 0600);
    return load_path("p.yaml");
}

const char *refusal_of(const char *text)
{
    if (try_text(text))
        fail_msg("this was accepted: %.300s", text);
    assert_null(strpbrk(fixture.err.text, "\n\r\x1b"));
    return arena_text(fixture.arena, fixture.err.text);
}

const char *rates_of(const char *model, const char *more)
{
    g_autofree char *text = g_strdup_printf("agents: {a: {model: '%s'}}\n%s", model, more);
    GString *shown = g_string_new(NULL);
    struct rate_list rates = load_text(text)->agents.items->model->rates;
    EACH (rate, rates) {
        if (shown->len || rate->above_input_tokens)
            g_string_append_printf(shown, " >%" PRId64 " ", rate->above_input_tokens);
        g_string_append_printf(shown, "%.12g %.12g %.12g %.12g", money_to_usd(rate->input),
                               money_to_usd(rate->cached_input), money_to_usd(rate->cache_write),
                               money_to_usd(rate->output));
    }
    return arena_adopt(fixture.arena, g_string_free(shown, FALSE));
}

const char *joined(struct texts texts)
{
    const char *all = "";
    EACH (text, texts)
        all = arena_printf(fixture.arena, "%s%s%s", all, *all ? "|" : "", *text);
    return all;
}

const char *in_directory(const char *path)
{
    return arena_printf(fixture.arena, "%s/%s", fixture.directory, path);
}

struct pipeline through_the_wire(const struct pipeline *loaded)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    shape_pack(packed, &(struct part){pipeline_shape(), loaded}, 1);
    g_autoptr(Unpacked) map =
        unpacked_create((struct bytes){packed->str, packed->len}, &fixture.err);
    struct pipeline pipeline = {0};
    assert_int_equal(unpacked_read(map, pipeline_shape(), &pipeline, fixture.arena, &fixture.err),
                     0);
    return pipeline;
}

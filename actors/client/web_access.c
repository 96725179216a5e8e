#include "actors/client/web_access.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/id.h"
#include "common/base/sha256.h"

#define FOLDER "web_tokens"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._@-"

char *token_secret(void)
{
    return g_strconcat(id_random().text, id_random().text, id_random().text, id_random().text,
                       NULL);
}

struct token_digest token_digest(const char *token)
{
    struct token_digest digest;
    struct sha256_text text = sha256_of_text(token);
    g_strlcpy(digest.text, text.text, sizeof digest.text);
    return digest;
}

/* Compares in constant time, so that timing reveals nothing about a digest. */
static bool digests_match(const struct token_digest *a, const struct token_digest *b)
{
    volatile unsigned difference = 0;
    for (size_t i = 0; i < sizeof a->text; i++)
        difference |= (unsigned)(a->text[i] ^ b->text[i]);
    return !difference;
}

int token_check_name(const char *name, struct error *err)
{
    if (!g_ascii_isalnum(*name) || name[strspn(name, NAME_CHARACTERS)] ||
        strlen(name) > NAME_BYTES_MAX)
        return error_set(err,
                         "a token's name is up to %d letters, digits and ._@-, and starts with a "
                         "letter or a digit",
                         NAME_BYTES_MAX);
    if (g_ascii_strcasecmp(name, TOKEN_OWNER) == 0)
        return error_set(err, "'" TOKEN_OWNER "' is the name of the gateway's own token");
    return 0;
}

static char *path_of(const struct home *home, const char *name)
{
    return g_build_filename(home->path, FOLDER, name, NULL);
}

/* The file is one line: "ROLE ADDED DIGEST". */
static bool read_token(const struct home *home, const char *name, struct key_row *row,
                       struct token_digest *digest)
{
    struct error unused;
    g_autofree char *path = path_of(home, name);
    g_autofree char *text = NULL;
    if (token_check_name(name, &unused) < 0 || !g_file_get_contents(path, &text, NULL, NULL))
        return false;
    g_auto(GStrv) words = g_strsplit(g_strchomp(text), " ", -1);
    if (g_strv_length(words) != 3 || strlen(words[2]) != sizeof digest->text - 1)
        return false;
    *row = (struct key_row){.name = name, .added = g_ascii_strtoll(words[1], NULL, 10)};
    g_strlcpy(digest->text, words[2], sizeof digest->text);
    for (row->role = PEER_OPERATOR; peer_role_names[row->role]; row->role++)
        if (g_str_equal(peer_role_names[row->role], words[0]))
            return true;
    return false;
}

char *tokens_add(const struct home *home, const char *name, enum peer_role role, struct error *err)
{
    g_autofree char *path = path_of(home, name);
    g_autofree char *secret = token_secret();
    g_autofree char *token = g_strconcat(name, ".", secret, NULL);
    g_autofree char *line = g_strdup_printf("%s %" PRId64 " %s\n", peer_role_names[role],
                                            clock_wall_ms(), token_digest(token).text);
    mkdirat(home->directory_fd, FOLDER, 0700);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        if (errno == EEXIST)
            error_set(err, "there is already a token named %s; revoke it first", name);
        else
            error_set_errno(err, "%s", path);
        return NULL;
    }
    if (write(fd, line, strlen(line)) != (ssize_t)strlen(line) || fsync(fd) < 0) {
        error_set_errno(err, "%s", path);
        unlink(path);
        g_clear_pointer(&token, g_free);
    }
    close(fd);
    return g_steal_pointer(&token);
}

int tokens_revoke(const struct home *home, const char *name, struct error *err)
{
    int folder = openat(home->directory_fd, FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int status = 0;
    /* The removal is synced, so that a crash cannot bring a revoked token back. */
    if (folder < 0 || unlinkat(folder, name, 0) < 0 || fsync(folder) < 0)
        status = errno == ENOENT ? error_set(err, "there is no token named %s", name)
                                 : error_set_errno(err, "cannot revoke %s", name);
    if (folder >= 0)
        close(folder);
    return status;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct key_row *)a)->name, ((const struct key_row *)b)->name);
}

struct key_row_list tokens_list(const struct home *home, struct arena *arena)
{
    g_autofree char *path = path_of(home, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct key_row));
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        struct key_row row;
        if (read_token(home, arena_text(arena, name), &row, &(struct token_digest){0}))
            g_array_append_val(rows, row);
    }
    g_array_sort(rows, by_name);
    struct key_row_list list;
    list.items = arena_adopt(arena, g_array_steal(rows, &list.count));
    return list;
}

static bool holds(const struct home *home, const struct bearer *bearer, enum peer_role *role)
{
    struct key_row row;
    struct token_digest stored;
    if (!read_token(home, bearer->name, &row, &stored) || !digests_match(&stored, &bearer->digest))
        return false;
    *role = row.role;
    return true;
}

bool tokens_identify(const struct home *home, const struct token_digest *owner, const char *token,
                     struct bearer *bearer)
{
    *bearer = (struct bearer){TOKEN_OWNER, PEER_OWNER, token_digest(token)};
    if (digests_match(owner, &bearer->digest))
        return true;
    const char *dot = strrchr(token, '.');
    if (!dot || dot - token > NAME_BYTES_MAX)
        return false;
    g_strlcpy(bearer->name, token, (size_t)(dot - token) + 1);
    return holds(home, bearer, &bearer->role);
}

bool tokens_still_valid(const struct home *home, const struct bearer *bearer)
{
    return bearer->role == PEER_OWNER || holds(home, bearer, &(enum peer_role){0});
}

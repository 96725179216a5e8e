#include "common/transport/curve.h"

#include <czmq.h>
#include <sys/mman.h>

#include "common/base/sha256.h"

#define BROKER_KEY "broker-key"
#define KEY_FILE_BYTES_MAX 4096

static struct curve_keys keys_of(zcert_t *certificate)
{
    struct curve_keys keys = {0};
    g_strlcpy(keys.public.text, zcert_public_txt(certificate), sizeof keys.public.text);
    g_strlcpy(keys.secret.text, zcert_secret_txt(certificate), sizeof keys.secret.text);
    return keys;
}

struct curve_keys curve_make_keys(void)
{
    if (!zsys_has_curve())
        g_error("this libzmq was built without CURVE");
    zcert_t *certificate = zcert_new();
    struct curve_keys keys = keys_of(certificate);
    zcert_destroy(&certificate);
    return keys;
}

bool curve_key_is_valid(const char *text)
{
    uint8_t bytes[CURVE_KEY_BYTES];
    return strlen(text) == sizeof(struct curve_key) - 1 && zmq_z85_decode(bytes, text);
}

struct id curve_key_tag(const char *public_key)
{
    struct id tag;
    struct sha256_text digest = sha256_of_text(public_key);
    g_strlcpy(tag.text, digest.text, sizeof tag.text);
    return tag;
}

/* czmq reads and writes certificates only by path. This gives it a path that keeps the secret
 * off the disk. Returns the descriptor, or -1. */
static int open_memory_file(char **path, struct error *err)
{
    int fd = memfd_create("key", MFD_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, "cannot make a temporary file for a key");
    *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return fd;
}

/* czmq rejects a byte order mark or a changed indent, and says so on standard output. So it is
 * given only the sections and their values, laid out as it expects. */
static void write_tidied(int fd, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    bool in_section = false;
    for (char **line = lines; *line; line++) {
        g_strstrip(*line);
        bool is_section = g_str_equal(*line, "metadata") || g_str_equal(*line, "curve");
        in_section |= is_section;
        if (is_section)
            dprintf(fd, "%s\n", *line);
        else if (in_section &&
                 g_regex_match_simple("^[a-z]+-key = \"[^\"\\s]{40}\"$", *line, G_REGEX_RAW, 0))
            dprintf(fd, "    %s\n", *line);
    }
}

/* A key that is missing or malformed loads as zeros. */
static bool has_key_pair(zcert_t *certificate)
{
    static const uint8_t zeros[CURVE_KEY_BYTES];
    return memcmp(zcert_public_key(certificate), zeros, sizeof zeros) != 0 &&
           memcmp(zcert_secret_key(certificate), zeros, sizeof zeros) != 0;
}

int curve_read_key_file(const char *path, struct curve_keys *keys, struct error *err)
{
    char text[KEY_FILE_BYTES_MAX + 1];
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set_errno(err, "the key file %s", path);
    text[fread(text, 1, KEY_FILE_BYTES_MAX, file)] = '\0';
    fclose(file);

    g_autofree char *tidied = NULL;
    int fd = open_memory_file(&tidied, err);
    if (fd < 0)
        return -1;
    write_tidied(fd, text);
    zcert_t *certificate = zcert_load(tidied);
    close(fd);
    const char *broker_key = certificate ? zcert_meta(certificate, BROKER_KEY) : NULL;
    bool is_valid = broker_key && curve_key_is_valid(broker_key) && has_key_pair(certificate);
    if (is_valid) {
        *keys = keys_of(certificate);
        g_strlcpy(keys->server.text, broker_key, sizeof keys->server.text);
    }
    zcert_destroy(&certificate);
    if (!is_valid)
        return error_set(err, "%s is not a troupe key file; `troupe keys add` prints one", path);
    return 0;
}

char *curve_format_key_file(const char *name, const char *role, const struct curve_keys *keys,
                            struct error *err)
{
    g_autofree char *path = NULL;
    int fd = open_memory_file(&path, err);
    if (fd < 0)
        return NULL;
    uint8_t public[CURVE_KEY_BYTES];
    uint8_t secret[CURVE_KEY_BYTES];
    zcert_t *certificate = zcert_new_from(zmq_z85_decode(public, keys->public.text),
                                          zmq_z85_decode(secret, keys->secret.text));
    zcert_set_meta(certificate, "name", "%s", name);
    zcert_set_meta(certificate, "role", "%s", role);
    zcert_set_meta(certificate, BROKER_KEY, "%s", keys->server.text);
    char *text = NULL;
    if (zcert_save_secret(certificate, path) < 0 || !g_file_get_contents(path, &text, NULL, NULL))
        error_set_errno(err, "cannot write the key");
    zcert_destroy(&certificate);
    close(fd);
    return text;
}

#include "common/host/distribution.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static bool names_fedora(const char *key)
{
    g_autofree char *names = g_get_os_info(key);
    return names && strstr(names, "fedora");
}

const char *distribution_install_command(void)
{
    return names_fedora("ID") || names_fedora("ID_LIKE") ? "sudo dnf install"
                                                         : "sudo apt-get install";
}

/* distribution.h - advice that depends on which Linux distribution this is. */
#ifndef COMMON_HOST_DISTRIBUTION_H
#define COMMON_HOST_DISTRIBUTION_H

/* The command that installs packages, to which the caller adds their names. It is dnf on Fedora
 * and its relatives, and apt-get elsewhere. */
const char *distribution_install_command(void);
#endif

/* Runs the shell script beside it. The shim caches nothing from a compiler that it sees is a script. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **words) {
    char script[4096];
    (void)count;
    snprintf(script, sizeof script, "%s.sh", words[0]);
    execv(script, words);
    return EXIT_FAILURE;
}

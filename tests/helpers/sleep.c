/* A `sleep` that runs under any name, and whose environment macOS does not hide. */
#include <stdlib.h>
#include <time.h>

int main(int count, char **words) {
    if (count != 2) return 2;
    double seconds = atof(words[1]);
    struct timespec left = {(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) != 0) {}
    return 0;
}
